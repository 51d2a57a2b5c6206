"""A conversation on the page: follow-ups, a second picture and a system prompt."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def turn(role, *parts):
    written = [
        {"type": "text", "text": part} if isinstance(part, str) else {"type": "image", "path": part}
        for part in parts
    ]
    return {"role": role, "content": written}


def test_every_method_answers_the_same_conversation(user, photo, clip, compare, server_folder):
    user.add(photo)
    user.choose("Greedy", "ATED")
    user.set("New tokens", 6)
    user.settings().get_by_label("System prompt").fill("Be brief.")
    user.settings().get_by_label("Check the answers").uncheck()
    user.ask("What?")
    answer = user.run().results[1].text
    user.cards.nth(1).get_by_role("button", name="follow").click()
    expect(user.question).to_be_focused()
    expect(user.question).to_have_value("")
    expect(user.page.locator(".dl-turn b")).to_have_text(["You", "Answer"])
    user.add(clip)

    # After the uploads are deleted, the browser has to send both files again from its own storage.
    user.reload()
    user.idle()
    for name in (photo.name, clip.name):
        for stored in server_folder.glob(f"uploads/*/*/{name}"):
            stored.unlink()
    user.ask("And this?")
    run = user.run()
    messages = [turn("system", "Be brief."), turn("user", photo, "What?")]
    messages += [turn("assistant", answer), turn("user", clip, "And this?")]
    library_run = compare(
        "greedy", "ated", media=None, prompt=None, messages=messages, max_new_tokens=6
    )
    assert (run.messages, run.all_media) == (library_run.messages, library_run.all_media)
    assert [r.token_ids for r in run.results] == [r.token_ids for r in library_run.results]
    expect(user.page.get_by_label("History")).to_contain_text("photo.png, clip.mp4 · turn 2")
    expect(user.page.locator(".dl-command")).to_contain_text('"text":"Be brief."')
    assert "Be brief." in user.export("Figure as SVG").read_text("utf-8")

    user.page.evaluate("location.hash += '&answer=3&step=2'")
    expect(user.page.locator(".dl-inspector .dl-place")).to_contain_text("step 2 of")
    user.page.locator("button.dl-choice").first.click()
    expect(user.cards).to_have_count(4)
    user.idle()
    *_, parent, child = user.run().results
    assert child.steps[1].entropies == pytest.approx(parent.steps[1].entropies, abs=1e-3)

    user.press("Start afresh")
    expect(user.page.locator(".dl-turn")).to_have_count(0)
    user.open(library_run)
    user.press("Copy to the form")
    expect(user.page.locator(".dl-turn b")).to_have_text(["You", "Answer"])
    expect(user.page.locator(".dl-face")).to_contain_text("clip.mp4 ·")


def test_a_conversation_continues_from_the_answer_of_the_chosen_method(user, photo):
    user.add(photo)
    user.choose("Greedy", "Spells", "Endless")
    user.set("New tokens", 12)
    user.set("spells.path", "One.")
    user.set("endless.pause", 0)
    user.settings().get_by_label("Check the answers").uncheck()
    user.ask("First?")
    user.question.fill("Second?")
    for method in ("endless", "spells"):
        user.card(method).get_by_role("button", name="Ask a follow-up").click()
    expect(user.page.locator(".dl-thread h2")).to_contain_text("follows Spells")
    expect(user.question).to_have_value("Second?")
    expect(user.page.get_by_text("Put it back")).to_have_count(0)

    user.set("spells.path", "Two.")
    user.ask("Second?")
    turns = user.page.locator(".dl-turn p")
    expect(turns).to_have_text(["First?", "One.", "Second?", "Two."])
    expect(user.question).to_have_value("")

    # A question that is typed while the answers are being written stays.
    user.set("spells.path", "Three.")
    user.set("endless.pause", 0.3)
    user.start("Third?")
    user.started()
    user.question.fill("Fourth?")
    user.idle()
    history = ["First?", "One.", "Second?", "Two.", "Third?"]
    assert [message.content[-1] for message in user.run().messages] == history
    expect(turns).to_have_text([*history, "Three."])
    expect(user.question).to_have_value("Fourth?")

    # A follow-up that got no answer is not part of the conversation.
    user.choose("Endless")
    user.set("New tokens", 3000)
    user.start("Fourth?")
    user.started()
    user.press("Stop")
    user.idle()
    expect(turns).to_have_count(6)
    expect(user.question).to_have_value("Fourth?")
