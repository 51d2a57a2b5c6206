"""The claim check on live answers and on pasted text, with tiny models."""

import json

import httpx
import pytest
from playwright.sync_api import expect

from decodelens import Run
from decodelens.limits import limit
from tests.support.serving import page_events, upload

pytestmark = pytest.mark.browser

TEXT = "A cat sits on a table."


def test_the_claim_check_covers_a_what_if_and_can_be_stopped_or_turned_off(user, photo):
    user.add(photo)
    user.choose("Spells")
    user.set("spells.path", TEXT)
    user.ask("What?")
    expect(user.page.locator(".dl-claim")).to_have_text(["cat", "table"])
    expect(user.page.locator(".dl-check-line")).to_contain_text("doubt")
    before = user.run()
    user.page.locator(".dl-answer [data-step]").last.click()
    user.page.locator("button.dl-choice").first.click()
    expect(user.cards).to_have_count(2)
    user.idle()
    after = user.run()
    parent, child = after.results
    # One model wrote the branch, and both voted on it.
    assert (len(child.models), len(child.claims[0].votes)) == (1, 2)
    assert child.claims[0].votes == pytest.approx(parent.claims[0].votes, abs=1e-3)
    assert after.check.cost.forward_passes > before.check.cost.forward_passes

    user.choose("Slow check")
    user.start("What?")
    expect(user.page.locator(".dl-notice")).to_contain_text("Asking the models about each thing")
    user.press("Stop")
    user.idle()
    expect(user.cards).to_contain_text(["This takes long to check."])
    expect(user.cards).to_contain_text(["The check was stopped"])
    expect(user.page.locator(".dl-check-line")).to_contain_text("No claim was checked")

    user.settings().get_by_label("Check the answers").uncheck()
    user.ask("What?")
    assert user.run().check is None
    expect(user.page.locator(".dl-command")).not_to_contain_text("--check")


def test_a_pasted_text_is_checked_and_labelled_as_the_users(user, clip):
    user.settings().get_by_role("button", name="Check your own text").click()
    user.add(clip)
    user.press("Check this text")
    expect(user.problem).to_have_text("Paste a text to check first.")
    user.page.get_by_label("Text to check").fill(text := f"😀 {TEXT} There is a dog. <b>${{1}}</b>")
    user.press("Check this text")
    card = user.card("pasted")
    expect(card.locator(".dl-claim")).to_contain_text(["cat", "table", "dog"])
    expect(card.locator(".dl-answer")).to_have_text(text)
    expect(card).to_contain_text("no model wrote it")
    expect(user.page.locator(".dl-command")).to_be_hidden()
    user.idle()
    run = user.run()
    assert (run.media.kind, run.results[0].models, len(run.check.models)) == ("video", [], 2)
    figure = user.export("Figure as SVG").read_text("utf-8")
    assert "no model wrote it" in figure and "seed" not in figure


def test_a_pasted_text_has_the_same_length_limit_as_a_prompt(server, photo):
    text = "a" * (limit("prompt_characters") + 1)
    *_, refusal, _ = page_events(server, file=upload(server, photo)["path"], text=text)
    assert "characters; the limit is" in refusal["message"]


def test_the_time_estimate_includes_the_claim_check(server):
    replies = (
        httpx.post(f"{server}lens/estimate", json={"check": on}, trust_env=False)
        for on in (False, True)
    )
    plain, checked = (reply.json()["seconds"] for reply in replies)
    assert plain < checked < 2 * plain


@pytest.mark.parametrize("check", [False, True])
def test_a_positional_api_call_turns_the_claim_check_on_or_off(server, photo, check):
    settings = {"spells": {"path": TEXT}}
    data = [upload(server, photo), "What?", ["spells"], "", 64, "paper", 0, settings, 4, None]
    with httpx.Client(base_url=f"{server}gradio_api/call/", trust_env=False, timeout=60) as http:
        event = http.post("compare", json={"data": [*data, check, False]}).json()["event_id"]
        (sent,) = json.loads(http.get(f"compare/{event}").text.rpartition("\ndata: ")[2])
    (result,) = Run.model_validate(sent).results
    assert [claim.text for claim in result.claims] == (["cat", "table"] if check else [])
