"""What the server tells the page about the methods and presets."""

from app.server.catalogue import KINDS
from app.server.preset_notes import differences
from decodelens.engine.request import DEFAULT_METHODS
from decodelens.methods.common.presets import PRESETS
from decodelens.methods.common.registry import BUILT_IN


def test_every_built_in_method_appears_once_among_the_forms_check_boxes():
    placed = [*DEFAULT_METHODS, *(name for names in KINDS.values() for name in names)]
    assert sorted(placed) == sorted(method.name for method in BUILT_IN)


def test_a_presets_notes_follow_its_values(monkeypatch):
    ated = {"alpha": 2, "step": 0.1, "weighting": "uniform", "beta": 0}
    monkeypatch.setitem(PRESETS, "tuned", {"ated": ated, "camd": {"stop": "leader"}})
    assert set(differences("ated", "tuned")) == {
        "contrasts more with a noised picture (alpha 1 → 2)",
        "changes step 0.05 → 0.1",
        "weighs the models equally, with no search",
    }
    assert set(differences("camd", "tuned")) == {
        "stops on the lead in votes, not on the posterior",
        "does not steer later rounds",
    }
    assert differences("vcd", "tuned") == []
