"""A served model on the owner's page."""

import pytest
from playwright.sync_api import expect

from tests.support.inference_server import NO_LOGPROBS, InferenceServer

pytestmark = pytest.mark.browser


def name_models(user, text):
    field = user.settings().get_by_label("Your own models")
    field.fill(text)
    return field


def test_the_owner_runs_a_served_model_and_follows_up(user, photo):
    page, destination = user.page, user.page.locator(".dl-destination")
    expect(destination).to_be_hidden()
    user.add(photo)
    user.choose("Greedy", "ATED")
    with (
        InferenceServer(reasoning="It purrs.") as with_logprobs,
        InferenceServer(**NO_LOGPROBS) as without_logprobs,
    ):
        field = name_models(user, without_logprobs.address)
        expect(destination).to_contain_text(f"are sent to 127.0.0.1:{without_logprobs.port}.")
        # This is longer than the form's delay before it asks the server.
        page.wait_for_timeout(1000)
        # Nothing is sent while the address may be only partly typed.
        assert without_logprobs.headers == []
        field.blur()
        ated = page.get_by_role("checkbox", name="ATED", exact=True)
        expect(ated).to_be_disabled()
        expect(page.get_by_label("Check the answers")).to_be_disabled()
        expect(page.locator(".dl-why-not")).to_contain_text("gives no log-probabilities")
        user.ask("What?")
        expect(user.cards.locator(".dl-answer")).to_have_text(["A cat."])

        name_models(user, with_logprobs.address.replace("://", "://me:open-sesame@")).blur()
        expect(ated).to_be_checked()
        user.set("New tokens", 10)
        expect(page.locator("#dl-status")).to_contain_text("ATED sends up to 20 requests")
        page.get_by_label("Check the answers").uncheck()
        user.ask("What?")
        run = user.run()
        expect(user.card("ated")).to_contain_text(run.results[1].remark)
        assert run.results[1].variant in user.export("Figure as SVG").read_text("utf-8")
        expect(page.locator("button.dl-choice")).to_have_count(0)  # There are no what-ifs.

        user.choose("Greedy")
        page.get_by_label("Thinking").check()
        user.ask("What is it?")
        expect(user.cards.locator(".dl-answer")).to_have_text(["A cat."])
        expect(user.cards.get_by_text("Reasoning")).to_be_visible()
        command = user.details().locator(".dl-command pre").inner_text()
        assert (with_logprobs.address in command, "--thinking" in command) == (True, True)
        assert "open-sesame" not in command + user.run().model_dump_json()

        user.cards.get_by_role("button", name="follow").click()
        user.ask("Sure?")
        sent = with_logprobs.picture_requests[-1]["messages"]
        assert [message["content"] for message in sent[1:]] == ["A cat.", "Sure?"]
