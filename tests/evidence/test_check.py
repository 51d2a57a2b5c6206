"""Tests claim checking on tiny models, and compares the votes with stock transformers."""

import shutil
import threading

import pytest
import torch
from PIL import Image

import decodelens
from app.commands.cli import main
from decodelens import InputError, Run, load_media
from decodelens.backend.aux_models import AuxModelSpec, Embedder
from decodelens.backend.local import questions
from decodelens.backend.local.families.places import grid
from decodelens.backend.protocol import TokenPlaces, View
from decodelens.engine.request import make_request
from decodelens.engine.run import run_job
from decodelens.evidence import checker, concreteness, regions, run_signals
from decodelens.evidence.measured import HINT, hint_for
from decodelens.evidence.support import INSTRUCTION, Vote, answer_tokens, support_in_run, support_of
from decodelens.inputs import read_input
from decodelens.lineups import SMOL2_500M, SMOL_256M, SMOL_500M
from decodelens.records.events import fold
from decodelens.records.run import parse_run
from tests.support.families import NAMES
from tests.support.fixed_answers import says
from tests.support.reference import Reference, essence, reader

# Every noun here is in the concreteness examples, so a random embedder classifies it correctly.
TEXT = "The image shows a ladder, two buckets and snow. The ladder is in the background."
QUESTIONS = [
    "Is there a cup?",
    "Is there a cupboard here?",
    "Are there any cups?",
    "Is there a cup?!",
]


@pytest.fixture(autouse=True)
def _tiny_embedder(monkeypatch, embedder):
    monkeypatch.setattr(concreteness, "MODEL", AuxModelSpec(Embedder, embedder))


def stock_logits(reference, media, question):
    return reference.logits(reference.conversation([("user", [*media, question])]), [])[0]


@pytest.mark.parametrize("kind", ["image", "video"])
@pytest.mark.parametrize("family", NAMES)
def test_packed_questions_match_single_questions_and_transformers(family, kind, tiny, photo, clip):
    media, reference = load_media(photo if kind == "image" else clip), Reference(tiny(family))
    model = reader(tiny(family), media, "?")
    for question, reply in zip(QUESTIONS, model.ask(QUESTIONS), strict=True):
        (alone,) = model.ask([question])
        torch.testing.assert_close(reply.logits, alone.logits, atol=1e-3, rtol=0)
        expected = stock_logits(reference, [media], question)
        torch.testing.assert_close(reply.logits, expected, atol=1e-3, rtol=0)
        assert (reply.attention is None) == (family in ("instructblip", "qwen3_5", "gemma3"))


def test_gemma_packs_questions_that_fit_in_its_sliding_window(tiny, photo, tmp_path):
    config = shutil.copytree(tiny("gemma3"), tmp_path / "wide") / "config.json"
    config.write_text(config.read_text().replace('"sliding_window": 24', '"sliding_window": 999'))
    media, reference = load_media(photo), Reference(str(config.parent))
    replies = reader(str(config.parent), media, "?").ask(QUESTIONS)
    for question, reply in zip(QUESTIONS, replies, strict=True):
        expected = stock_logits(reference, [media], question)
        torch.testing.assert_close(reply.logits, expected, atol=1e-3, rtol=0)
        assert reply.attention.shape == (16,)


def test_attention_at_the_watched_token_matches_transformers(tiny, photo):
    reference = Reference(tiny(), attn_implementation="eager")
    inputs = reference.inputs(load_media(photo), QUESTIONS[1])
    layers = torch.cat(reference.forward(inputs, [], output_attentions=True).attentions)
    image = inputs["input_ids"][0] == reference.model.config.image_token_id
    reply = list(reader(tiny(), photo, "?").ask(QUESTIONS, watched=-5))[1]
    torch.testing.assert_close(reply.attention, layers[:, :, -5, image].mean((0, 1)))


def test_many_questions_are_split_into_forward_passes_of_bounded_size(tiny, photo, monkeypatch):
    model, prompts = reader(tiny(), photo, "?"), [f"{n}: is there a cup?" for n in range(40)]
    model.prefetch(View())
    forward, sizes = model.runner.forward, []

    def counting_forward(embeds, *args, **options):
        sizes.append(embeds.shape[1])
        return forward(embeds, *args, **options)

    monkeypatch.setattr(model.runner, "forward", counting_forward)
    last = list(model.ask(prompts))[-1]
    assert 1 < len(sizes) < 10 and max(sizes) <= questions.TOKENS_PER_PASS
    expected = stock_logits(Reference(tiny()), [load_media(photo)], prompts[-1])
    torch.testing.assert_close(last.logits, expected, atol=1e-3, rtol=0)


def test_logits_are_correct_when_the_template_puts_the_question_before_the_picture(tiny, photo):
    model = reader(tiny("llava"), photo, "?")
    model.template = "{prompt} {media} Answer:"
    for question, reply in zip(QUESTIONS, model.ask(QUESTIONS), strict=True):
        alone = reader(tiny("llava"), photo, question)
        alone.template = model.template
        torch.testing.assert_close(reply.logits, alone.prefill().logits[0])


def test_votes_match_the_yes_probability_of_transformers_for_several_pictures(pair, photo):
    media = [load_media(photo), load_media(Image.new("RGB", (50, 70), "red"))]
    claims = decodelens.check(media, TEXT, pair)
    assert [claim.text for claim in claims] == ["ladder", "buckets", "snow", "ladder"]
    assert claims[1].question == "Are there any buckets in any of the images?"
    for member, source in enumerate(pair):
        reference, vocabulary = Reference(source), reader(source, photo, "?").vocabulary
        p = stock_logits(reference, media, claims[1].question + INSTRUCTION).softmax(0)
        yes, no = (p[tokens].sum() for tokens in answer_tokens(vocabulary))
        assert claims[1].votes[member] == pytest.approx(float(yes / (yes + no)), abs=1e-3)


def test_a_preloaded_model_votes_on_a_video_like_one_loaded_from_its_folder(tiny, clip):
    reference = Reference(tiny("smolvlm"))
    preloaded = decodelens.check(clip, TEXT, [(reference.model, reference.processor)])
    from_folder = decodelens.check(clip, TEXT, [tiny("smolvlm")])
    assert preloaded[0].question == "Is there a ladder in the video?"
    assert [c.votes[0] for c in preloaded] == pytest.approx(
        [c.votes[0] for c in from_folder], abs=1e-3
    )


def test_attention_never_moves_a_claims_support_across_one_half():
    assert support_of([Vote(1, 0.1), Vote(-0.5, 0.1)]) > 0.5 > support_of([Vote(-0.1, 9)])
    assert support_of([Vote(1, 2)]) > support_of([Vote(1)]) == pytest.approx(0.7311, abs=1e-4)


def test_the_top_region_is_where_attention_rose_and_not_an_attention_sink():
    boxes = torch.cat([grid(16, 16), grid(16, 16), torch.full((1, 4), torch.nan)])
    frame = (torch.arange(513) >= 256).long()
    places = TokenPlaces(torch.zeros_like(frame), frame, boxes, frame >= 0)
    neutral = torch.ones(513)
    neutral[0] = 100
    attention = neutral.clone()
    attention[256 + 4 * 16 + 13] = 20  # This token is at row 4, column 13 of the second frame.
    frames = [(0, 0), (0, 1)]
    best, *rest = regions.heaviest_regions(
        [regions.attention_map(attention, neutral, places, frames)], frames
    )
    assert (best.frame, best.box, best.weight) == (1, (0.75, 0.25, 0.875, 0.375), 0.25)
    assert len(rest) == regions.MOST_REGIONS - 1


@pytest.mark.parametrize(
    ("has_picture", "text", "note"),
    [
        (True, "Eine Katze sitzt auf dem Tisch.", "English"),
        (True, "The mood of the scene is calm.", "nothing to check"),
        (True, "", "nothing to check"),
        (False, TEXT, "no picture"),
    ],
)
def test_a_warning_says_why_there_are_no_claims(pair, photo, has_picture, text, note):
    with pytest.warns(RuntimeWarning, match=note):
        assert decodelens.check(photo if has_picture else None, text, pair) == []


@pytest.mark.parametrize("text", [None, b"a cat", "a cat " * 10_000])
def test_a_text_that_cannot_be_checked_is_refused(pair, photo, text):
    with pytest.raises(InputError, match="text"):
        decodelens.check(photo, text, pair)


def test_pictures_that_exceed_the_context_length_are_refused(tiny, photo, monkeypatch):
    monkeypatch.setattr(reader(tiny(), photo, "?").runner, "context", 40)
    with pytest.raises(InputError, match="holds 40"):
        decodelens.check([photo] * 3, TEXT, [tiny()])


def test_checking_changes_no_answer_and_no_methods_cost(compare):
    methods = ("greedy", "ated", "camd", says("fixed", TEXT))
    plain, checked = compare(*methods), compare(*methods, check=True)
    assert plain.check is None and checked.results[-1].claims
    assert len(plain.seen) == len(checked.seen)
    unchecked = {"claims": [], "claims_note": "", "grounding": []}
    without_check_fields = [result.model_copy(update=unchecked) for result in checked.results]
    assert list(map(essence, without_check_fields)) == list(map(essence, plain.results))


def test_answers_share_their_questions_and_events_rebuild_the_run(compare, photo, pair):
    methods = says("one", TEXT), says("two", "A ladder and a drum")
    events = list(compare(*methods, check=True, system="Be brief.", call=decodelens.stream))
    ending = ["compared", "checked", "checked", "grounded", "grounded", "done"]
    assert [event.type for event in events[-6:]] == ending
    run, done = next(e.run for e in events if e.type == "started"), events[-1].run
    for event in events:
        fold(run, event)
    assert (run.results, run.check) == (done.results, done.check)
    assert parse_run(done.model_dump_json()) == done
    assert [claim.text for claim in done.results[1].claims] == ["ladder", "drum"]
    assert done.results[0].claims[0].question == done.results[1].claims[0].question
    alone = [claim.votes[0] for claim in decodelens.check(photo, TEXT, pair)]
    assert [claim.votes[0] for claim in done.results[0].claims] == pytest.approx(alone, abs=1e-4)


def test_each_question_is_asked_once_for_all_answers(compare, monkeypatch):
    question_batches, cast = [], checker.cast_votes
    monkeypatch.setattr(
        checker, "cast_votes", lambda *args: (question_batches.append(args[1]), cast(*args))[1]
    )
    compare(says("one", TEXT), says("two", "A ladder and a drum"), check=True)
    assert [len(questions) for questions in question_batches] == [4, 4]


def test_claims_in_a_run_get_image_dependence_and_pasted_text_gets_only_votes(compare, photo, pair):
    run = compare(says("fixed", TEXT), check=True, prompt="Is there snow?")
    ladder, buckets, snow, ladder_again = run.results[0].claims
    assert ladder_again.dependence == ladder.dependence != buckets.dependence
    assert (snow.dependence, snow.named_by) == (None, [])  # The prompt already mentions snow.
    pasted = decodelens.check(photo, TEXT, pair)
    assert all(claim.dependence is None and not claim.named_by for claim in pasted)
    assert snow.support == pytest.approx(pasted[2].support, abs=1e-4)
    expected = support_in_run(pasted[0].support, None, ladder.dependence)
    assert ladder.support == pytest.approx(expected, abs=1e-4)


def test_the_accuracy_hint_is_shown_only_for_the_models_that_it_was_measured_on(compare):
    assert compare(says("fixed", TEXT), check=True).check.hint == ""
    assert hint_for([SMOL2_500M, SMOL_500M]) == HINT
    assert hint_for([SMOL_500M]) == hint_for([SMOL_500M, SMOL2_500M, SMOL_256M]) == ""


@pytest.mark.parametrize(
    "reasoning",
    ["<think>Is that a hammer? A jar, maybe.</think>", "Ich sehe eine Katze.\n</think>\n"],
)
def test_no_claims_are_extracted_from_a_reasoning_block(pair, photo, reasoning):
    text = reasoning + "A ladder on a rug."
    claims = decodelens.check(photo, text, pair)
    assert [text[claim.start : claim.end] for claim in claims] == ["ladder", "rug"]


def test_stop_during_the_check_keeps_the_answers(photo, pair, monkeypatch):
    stop, cast = threading.Event(), checker.cast_votes
    monkeypatch.setattr(checker, "cast_votes", lambda *args: (cast(*args), stop.set())[0])
    request = make_request(pair, methods=[says("fixed", TEXT)], check=True)
    *_, done = run_job(read_input(photo, "What?"), request, stop=stop)
    (result,) = done.run.results
    assert (result.text, result.finish, result.claims) == (TEXT, "eos", [])
    assert "stopped" in result.claims_note and done.run.check.cost.forward_passes == 4


def test_the_check_is_marked_as_stopped_when_the_deadline_has_passed(photo, pair):
    request = make_request(pair, methods=["greedy"], check=True)
    *_, done = run_job(read_input(photo, "What?"), request, deadline=0)
    assert all("stopped" in result.claims_note for result in done.run.results)


def test_a_failed_check_keeps_the_answers(compare, monkeypatch):
    def fail(*_):
        raise MemoryError

    monkeypatch.setattr(checker, "cast_votes", fail)
    (result,) = compare(says("fixed", TEXT), check=True).results
    assert result.text == TEXT and "failed" in result.claims_note


def test_the_command_prints_the_doubted_words(photo, pair, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(run_signals, "THRESHOLD", 2)
    models, out = ",".join(map(str, pair)), tmp_path / "run.json"
    options = ["--models", models, "--methods", says("fixed", TEXT), "--out", str(out)]
    assert main(["run", str(photo), "What?", "--check", *options]) == 0
    assert "4 of 4 claims doubted: ladder, buckets, snow\n" in capsys.readouterr().out
    assert len(Run.load(out).results[0].claims) == 4
