"""Shows a real Jupyter kernel's output for a run in a real browser."""

import sys

import nbformat
import pytest
from nbclient import NotebookClient
from playwright.sync_api import expect

from assets import ROOT
from tests.support.runs import HOSTILE, conversation, recorded

pytestmark = pytest.mark.browser

BREAKOUT = f"\"'></iframe></pre>{HOSTILE}"


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    recorded("caption").save(folder / "0.json")
    conversation(("system", BREAKOUT), ("user", 0, 1, BREAKOUT)).save(folder / "1.json")
    sources = [f"from decodelens import Run; Run.load({str(folder / f'{n}.json')!r})" for n in "01"]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    client = NotebookClient(notebook, resources={"metadata": {"path": ROOT.parent}})
    client.km = client.create_kernel_manager()
    # The kernel uses this Python, whichever kernels the user has installed.
    client.km.kernel_spec.argv = [sys.executable, "-m", "ipykernel", "-f", "{connection_file}"]
    client.execute(cleanup_kc=True)
    return [output.data for cell in notebook.cells for output in cell.outputs]


def test_a_notebook_output_is_under_600_kb(outputs):
    assert len(outputs[0]["text/plain"]) < 2000
    assert len(outputs[0]["text/html"]) < 6e5


def test_two_outputs_draw_offline_and_respond_independently(outputs, browser):
    problems = []
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("dialog", lambda dialog: problems.append(dialog.message))
        page.on("request", lambda r: r.url.startswith(("data:", "blob:")) or problems.append(r.url))
        # A notebook inserts its outputs into a page that has already loaded.
        for output in outputs:
            page.evaluate(
                "html => document.body.insertAdjacentHTML('beforeend', html)", output["text/html"]
            )
        first, second = (page.frame_locator("iframe").nth(index) for index in range(2))
        expect(first.locator(".dl-answer")).to_have_text(
            [result.text for result in recorded("caption").results]
        )
        expect(second.locator(".dl-parts > :is(p, h2)")).to_have_text([BREAKOUT] * 2)
        expect(first.locator("[data-chart=weights] path").first).to_be_attached()

        before = second.locator(".dl-place").inner_text()
        first.locator("[data-method=ated] [data-step='20']").click()
        page.keyboard.press("ArrowRight")
        expect(first.locator(".dl-place")).to_contain_text("step 22 of")
        expect(second.locator(".dl-place")).to_have_text(before)
        first.get_by_text("Details", exact=True).click()
        with page.expect_download() as caught:
            first.get_by_label("Save the weights chart as SVG").click()
        assert caught.value.path().read_text("utf-8").startswith("<svg")
        assert first.locator("body").evaluate("() => origin") == "null"

        expect(page.locator("pre").last).to_be_hidden()
        page.evaluate("document.querySelectorAll('iframe').forEach((frame) => frame.remove())")
        expect(page.locator("pre").last).to_be_visible()
        expect(page.locator("pre").last).to_have_text(outputs[1]["text/plain"])
    assert problems == []
