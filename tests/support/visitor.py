"""Drives the page in a browser as a user would."""

import json
from urllib.parse import urldefrag

from playwright.sync_api import expect

from decodelens import Run


class Visitor:
    def __init__(self, browser, address, folder, width=1440, height=1000, **options):
        self.folder, self.troubles = folder, []
        context = browser.new_context(viewport={"width": width, "height": height}, **options)
        context.set_default_timeout(60_000)
        self.page = page = context.new_page()
        page.on("pageerror", lambda error: self.troubles.append(error.stack))
        page.on("dialog", lambda dialog: self.troubles.append(dialog.message))
        allowed = (urldefrag(address).url, "data:", "blob:")
        page.on("request", lambda r: r.url.startswith(allowed) or self.troubles.append(r.url))
        page.goto(address)
        self.cards = page.locator(".dl-run > .dl-cards .dl-card")
        self.problem = page.locator(".dl-problem[role=alert]:not(:empty)")
        self.question = page.get_by_placeholder("What is in this picture?")
        expect(self.cards.first).to_be_visible()
        if address.startswith("http"):
            self.idle()

    def idle(self, seconds=60):
        body = self.page.locator("body")
        expect(body).to_have_attribute("data-decodelens", "ready", timeout=seconds * 1000)

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def card(self, method):
        return self.cards.and_(self.page.locator(f"[data-method={method}]"))

    def add(self, path):
        self.page.locator(".dl-dropzone input").set_input_files(path)
        expect(self.page.locator(".dl-face")).to_contain_text(f"{path.name} ·")

    def add_another(self, path):
        with self.page.expect_file_chooser() as chooser:
            self.press("Add another")
        chooser.value.set_files(path)
        expect(self.page.locator(".dl-face")).to_contain_text(f"{path.name} ·")

    def settings(self):
        """Unfolds Settings, and returns the page."""
        if not self.page.locator("#dl-form").get_by_label("New tokens").is_visible():
            self.page.get_by_role("button", name="Settings").click()
        expect(self.page.locator(".dl-more-methods")).to_be_visible()
        return self.page

    def choose(self, *titles):
        self.settings()
        self.page.locator(".dl-more-methods").evaluate("more => more.open = true")
        for label in self.page.locator(
            "#dl-methods label:has([type=checkbox]:checked)"
        ).all_inner_texts():
            self.page.get_by_role("checkbox", name=label.strip(), exact=True).uncheck()
        for title in titles:
            self.page.get_by_role("checkbox", name=title, exact=True).check()

    def set(self, label, value):
        self.settings().locator("#dl-form").get_by_label(label, exact=True).fill(str(value))

    def start(self, prompt):
        self.question.fill(prompt)
        self.page.evaluate("document.querySelector('.dl-card')?.setAttribute('data-old', '')")
        self.press("Run")

    def started(self, seconds=60):
        expect(self.page.locator("[data-old]")).to_have_count(0, timeout=seconds * 1000)

    def ask(self, prompt, seconds=60):
        self.start(prompt)
        self.started(seconds)
        self.idle(seconds)

    def example(self, name):
        self.page.evaluate("document.querySelector('.dl-card').setAttribute('data-old', '')")
        self.page.locator(f"[data-example={name}]").click()
        self.started()

    def open(self, run):
        self.page.evaluate("document.querySelector('.dl-card').setAttribute('data-old', '')")
        run.save(self.folder / "opened.json")
        self.page.locator("[data-opens=run]").set_input_files(self.folder / "opened.json")
        self.started()

    def reload(self):
        self.page.reload()
        expect(self.cards.first).to_be_visible()

    def recall(self, place=0):
        """Opens a run from History, where the newest is 0."""
        self.page.evaluate("document.querySelector('.dl-card').setAttribute('data-old', '')")
        self.page.locator(".dl-history summary").click()
        self.page.locator(".dl-entry").nth(place).click()
        self.started()

    def download(self, name):
        with self.page.expect_download() as caught:
            self.press(name)
        caught.value.save_as(path := self.folder / caught.value.suggested_filename)
        return path

    def export(self, name):
        self.page.get_by_text("Export", exact=True).click()
        return self.download(name)

    def run(self):
        """Exports the displayed run, without its disagreement, which may arrive later."""
        return Run.load(self.export("Run as JSON")).model_copy(update={"disagreement": None})

    def details(self):
        """Unfolds the run's details, and returns the page."""
        self.page.locator(".dl-about").evaluate("about => about.open = true")
        return self.page

    def chart(self, name):
        chart = self.page.locator(f"[data-chart={name}]")
        expect(chart.locator(".trace").first).to_be_attached()
        return chart

    def plotted(self, name, what="data"):
        return json.loads(self.chart(name).evaluate(f"plot => JSON.stringify(plot.{what})"))
