"""Live runs from the page, on tiny models."""

import base64
import re

import pytest
from playwright.sync_api import expect

from assets import EXAMPLES
from decodelens import Run, load_media
from decodelens.lineups import SMOL2_500M
from decodelens.media.pictures import describe
from tests.support.clips import write_clip
from tests.support.serving import in_queue, serving, until

pytestmark = pytest.mark.browser


def start_endless_run(user, photo, prompt="Go on"):
    user.add(photo)
    user.choose("Endless")
    user.set("New tokens", 3000)
    user.set("endless.pause", 0.2)  # Each token costs a request and a redraw.
    user.start(prompt)


def test_the_page_gives_the_same_tokens_as_the_python_api(user, photo, compare):
    user.add(photo)
    user.choose("Greedy", "ATED", "Beam search", "OPERA", "Centre crop")
    user.set("New tokens", 12)
    user.set("centre.share", 0)
    user.ask("What is this? 猫 😀\n<image>")
    run = user.run()
    library_run = compare("greedy", "ated", "beam", "opera", prompt=run.prompt, max_new_tokens=12)
    assert [r.token_ids for r in run.results[:5]] == [r.token_ids for r in library_run.results]
    assert (run.media, run.results[5].token_ids) == (library_run.media, run.results[0].token_ids)
    user.card("centre").locator(".dl-answer [data-step]").first.click()
    expect(user.page.locator(".dl-inspector")).to_contain_text(re.compile("whole.*centre"))


def test_mistakes_get_a_clear_error_and_the_input_stays(user, photo, tmp_path):
    question = user.page.get_by_placeholder("What is in this picture?")
    user.start("Kept?")
    expect(user.problem).to_have_text("Add an image or a video first.")
    user.add(photo)
    (tmp_path / "paper.pdf").write_bytes(b"%PDF-1.7")
    user.page.locator(".dl-dropzone input").set_input_files(tmp_path / "paper.pdf")
    expect(user.problem).to_contain_text("paper.pdf is a PDF")
    user.start("  ")
    expect(user.problem).to_contain_text("the prompt is empty")
    user.set("ated.alpha", 99)
    user.start("Kept?")
    expect(user.problem).to_have_text("ated.alpha: input should be less than or equal to 5.")
    user.press("Reset ATED")
    user.settings().get_by_label("Your own models").fill("no such model")
    user.press("Run")
    expect(user.problem).to_contain_text("no such model is neither a folder nor")
    user.choose()
    user.press("Run")
    expect(user.problem).to_have_text("Choose at least one method.")
    expect(question).to_have_value("Kept?")
    expect(user.page.locator(".dl-face")).to_contain_text("photo.png")


def test_a_refused_file_blocks_a_waiting_run_and_the_other_files_are_kept(
    user, photo, clip, tmp_path
):
    (notes := tmp_path / "notes.txt").write_text("No picture.")
    (paper := tmp_path / "paper.pdf").write_bytes(b"%PDF-1.7")
    chooser = user.page.locator(".dl-dropzone input")
    chooser.set_input_files([notes, photo, paper, clip])
    expect(user.problem).to_contain_text(
        re.compile("notes.txt is not an image.*paper.pdf is a PDF")
    )
    expect(user.page.locator(".dl-preview .dl-hint")).to_contain_text(["photo.png", "clip.mp4"])

    # A run that waits for an upload must not fall back on the earlier files if that is refused.
    held = []
    user.page.route(re.compile("lens/preview"), lambda route: held.append(route))
    (late := tmp_path / "late.txt").write_text("No picture either.")
    chooser.set_input_files(late)
    user.start("What?")
    user.page.wait_for_timeout(1500)
    held[0].continue_()
    expect(user.problem).to_contain_text("late.txt is not an image")
    user.page.wait_for_timeout(1000)
    expect(user.page.get_by_text("Recorded run", exact=True)).to_be_visible()


def test_a_deleted_upload_is_sent_again_and_one_failing_method_does_not_fail_the_others(
    user, photo, server_folder
):
    user.add(photo)
    (stored,) = server_folder.glob("uploads/*/*/photo.png")
    stored.unlink()
    user.choose("Greedy", "NaN")
    user.set("New tokens", 4)
    user.ask("What?")
    expect(user.card("nan")).to_contain_text("logits became NaN")
    run = user.run()
    assert run.media.name == "photo.png"
    assert [result.finish == "error" for result in run.results] == [False, False, True]


def test_a_run_survives_form_edits_shows_in_another_tab_and_is_kept_when_stopped(
    user, photo, clip, server
):
    start_endless_run(user, photo)
    expect(user.card("endless").locator("[data-step='3']")).to_be_attached()
    expect(user.page.locator(".dl-notice")).to_contain_text("left")
    user.add(clip)
    user.page.get_by_placeholder("What is in this picture?").press("Shift+Enter")
    user.example("video")
    user.press("Run it live")
    expect(user.problem).to_contain_text("A run is in progress")
    user.press("Back to your run")
    other_tab = user.page.context.new_page()
    other_tab.goto(server)
    other_tab.locator(".dl-history summary").click()
    other_tab.locator(".dl-entry").first.click()
    card = other_tab.locator(".dl-card[data-method=endless]")
    expect(card).to_have_attribute("data-finish", "")
    user.press("Stop")
    expect(card).to_have_attribute("data-finish", "cancelled")
    user.idle()
    expect(user.page.locator(".dl-face")).to_contain_text("clip.mp4")
    run = user.run()
    assert (run.media.name, [r.finish for r in run.results]) == ("photo.png", ["cancelled"])
    assert len(run.results[0].steps) == run.results[0].cost.tokens > 3
    assert in_queue(server) == 0


def test_a_queued_run_shows_its_position_can_be_stopped_and_starts_when_the_server_is_free(
    user, visit, server, photo
):
    start_endless_run(user, photo)
    user.started()
    other = visit(server)
    other.add(photo)
    other.choose("ATED")
    other.set("New tokens", 4)
    other.start("Mine")
    expect(other.page.locator(".dl-notice")).to_contain_text("you are number 1 in the queue")
    other.example("easy")
    other.press("Stop")
    other.idle()
    assert in_queue(server) == 1
    other.start("Mine")
    until(lambda: in_queue(server) == 2)
    user.press("Stop")
    other.started()
    other.idle()
    assert (other.run().prompt, in_queue(server)) == ("Mine", 0)


def test_a_what_if_needs_the_original_file_and_branches_with_the_recorded_settings(
    user, visit, server, photo, clip
):
    user.add(photo)
    user.choose("ATED")
    user.set("New tokens", 10)
    user.ask("What?")
    original = user.run()
    original.results[0].settings["alpha"] = 0.25  # As if the preset had changed since.

    def branch(visitor):
        visitor.page.evaluate("location.hash += '&answer=1&step=4'")
        expect(visitor.page.locator(".dl-inspector .dl-place")).to_contain_text("step 4 of")
        visitor.page.locator("button.dl-choice").first.dblclick()

    later = visit(server)
    later.open(original)
    branch(later)
    expect(later.problem).to_contain_text("add its original file, photo.png")
    later.add(clip)
    branch(later)
    expect(later.problem).to_contain_text("add its original file, photo.png")
    later.add(photo)
    branch(later)
    expect(later.cards.nth(1)).to_contain_text("what if at step 4")
    later.idle()
    expect(later.page.locator(".dl-inspector .dl-sentence")).to_contain_text("You chose")
    expect(later.problem).to_have_count(0)
    parent, child = later.run().results
    assert parent == original.results[0]
    assert child.token_ids[:4] == [*parent.token_ids[:3], parent.steps[3].top[1].token_id]
    assert (len(child.token_ids), child.branch.step, child.settings) == (10, 3, parent.settings)


def test_a_pinned_run_is_compared_and_exported_with_the_next_run(user, photo):
    user.add(photo)
    user.choose("ATED")
    user.set("New tokens", 12)
    user.ask("What?")
    user.press("Pin")
    user.set("ated.alpha", 5)
    user.ask("What?")
    expect(user.page.locator(".dl-pinned .dl-card")).to_have_count(1)
    expect(user.page.locator(".dl-summary")).to_contain_text(
        "(ated.alpha 1 → 5), ATED answered differently"
    )
    expect(user.page.get_by_label("History")).to_contain_text("History (2)")

    user.page.get_by_text("Export", exact=True).click()
    subject = user.page.get_by_label("What to export")
    assert Run.load(user.download("Run as JSON")).results[0].settings["alpha"] == 5
    user.page.get_by_text("Export", exact=True).click()
    subject.select_option(label="The pinned run alone")
    assert Run.load(user.download("Run as JSON")).results[0].settings["alpha"] == 1
    user.page.get_by_text("Export", exact=True).click()
    subject.select_option(label="Both runs, in one figure")
    expect(user.page.get_by_role("button", name="Run as JSON")).to_be_disabled()
    assert user.download("Figure as SVG").read_text("utf-8").count("<image") == 2


def test_a_run_that_was_cut_off_is_repeated_with_more_tokens(user, photo):
    user.add(photo)
    user.choose("Endless")
    user.set("endless.pause", 0)
    user.set("New tokens", 2)
    user.ask("What?")
    short = user.run()
    user.page.get_by_role("button", name="Run again with 8 tokens").dblclick()
    expect(user.page.locator(".dl-limit")).to_contain_text("limit of 8 tokens")
    user.idle()
    longer = user.run()
    assert (longer.prompt, longer.media) == (short.prompt, short.media)
    assert longer.results[0].token_ids[:2] == short.results[0].token_ids
    expect(user.page.get_by_label("History")).to_contain_text("History (2)")
    expect(user.problem).to_have_count(0)
    expect(user.page.get_by_text("Put it back")).to_have_count(0)


def test_a_disagreement_missing_from_the_events_is_requested_without_blocking_the_run(user, photo):
    def without_disagreement(route):  # A ZeroGPU server sends no disagreement either.
        route.fulfill(body=route.fetch().text().replace('"compared"', '"unknown"'))

    held = []
    user.page.route(re.compile("lens/events"), without_disagreement)
    user.page.route(re.compile("lens/differences"), lambda route: held.append(route))
    user.add(photo)
    user.choose("Spells", "Slow check")
    user.set("spells.path", "Yes.")
    with user.page.expect_request("**/lens/differences?*"):
        user.start("Is it?")
    expect(user.page.locator(".dl-notice")).to_contain_text("Asking the models about each thing")
    user.press("Stop")
    user.idle()
    (route,) = held
    finishes = [result["finish"] for result in route.request.post_data_json["results"]]
    assert len(finishes) == 2 and set(finishes) <= {"eos", "length"}
    route.fulfill(json={"headline": "A late headline.", "differences": []})
    expect(user.page.locator(".dl-summary")).to_have_text("A late headline.")
    user.reload()
    expect(user.page.locator(".dl-summary")).to_have_text("A late headline.")


def test_media_can_be_pasted_dropped_taken_by_webcam_or_use_a_codec_that_browsers_lack(
    user, tiny, tmp_path
):
    face, data = (
        user.page.locator(".dl-face"),
        base64.b64encode((EXAMPLES / "coins.png").read_bytes()),
    )
    script = """([name, data]) => {
      const held = new DataTransfer();
      held.items.add(new File([Uint8Array.from(atob(data), (c) => c.charCodeAt(0))], name));
      const options = { clipboardData: held, dataTransfer: held, bubbles: true };
      const event = name === "pasted"
        ? new ClipboardEvent("paste", options)
        : new DragEvent("drop", options);
      document.querySelector(".dl-zone").dispatchEvent(event);
    }"""
    for name in ("pasted", "mit Ümlaut 猫.MP4"):
        user.page.evaluate(script, [name, data.decode()])
        expect(face).to_contain_text(f"{name} · 384 × 303")
    user.press("Webcam")
    user.press("Take photo")
    expect(face).to_contain_text("webcam.jpg · 640 × 480")
    user.choose("Greedy")
    user.set("New tokens", 1)
    user.ask("Who is this?")
    user.details()
    assert load_media(user.download("Save webcam.jpg")).sha256 == user.run().media.sha256
    user.add(path := write_clip(tmp_path / "old.avi", codec="ffv1"))
    shown = [image.get_attribute("src") for image in face.locator("img").all()]
    assert shown == [frame.thumbnail for frame in describe(load_media(path)).frames]

    # A model that takes a single image gets the frames as a contact sheet.
    user.settings().get_by_label("Your own models").fill(tiny("llava"))
    user.ask("What?")
    expect(user.page.locator(".dl-head")).to_contain_text("one contact sheet")


@pytest.mark.real
def test_a_real_model_answers_about_a_video(visit, tmp_path):
    with serving(tmp_path, "serve", "--models", SMOL2_500M) as address:
        user = visit(address)
        user.choose("Greedy", "CAMD")
        user.set("camd.max_samples", 4)
        user.set("New tokens", 12)
        user.set("Frames", 2)
        user.add(EXAMPLES / "bottle-detection.mp4")
        user.ask("What objects are on the table?", seconds=600)
        run = user.run()
        assert [result.method for result in run.results] == ["greedy", "camd"]
        assert all("bottle" in result.text.lower() for result in run.results), run.results
        expect(user.page.locator(".dl-summary")).to_contain_text(
            re.compile("answers|wording", re.I)
        )
        for name in ("posterior", "stopping"):
            expect(user.page.locator(f".dl-card [data-chart~={name}]")).to_be_visible()
        user.page.close()
