"""Drives the Batch tab as a user would."""

from playwright.sync_api import expect


class BatchTab:
    def __init__(self, user):
        self.user, self.page = user, user.page
        self.page.get_by_role("tab", name="Batch").click()
        self.element = self.page.locator(".dl-batch")
        self.rows = self.element.locator(".dl-row")
        self.plan = self.element.locator(".dl-batch-plan")
        self.chosen = self.element.get_by_label("Your results").locator(":checked")
        expect(self.element.get_by_role("button", name="Open a results file")).to_be_visible()

    def field(self, label):
        return self.element.get_by_label(label, exact=True)

    def unfold(self, summary):
        details = self.element.locator("summary", has_text=summary)
        details.evaluate("summary => summary.parentElement.open = true")

    def choose(self, *titles, tokens, check=False, **settings):
        """Fills in the form. `settings` is keyed by a setting's label, such as "endless.pause"."""
        for summary in ("New batch", "Methods, models and settings", "Each method's settings"):
            self.unfold(summary)
        for title in {"ATED", "CAMD", *titles}:
            box = self.element.get_by_role("checkbox", name=title, exact=True)
            box.set_checked(title in titles)
        self.field("Check the answers").set_checked(check)
        for label, value in {"New tokens": tokens, **settings}.items():
            self.field(label).fill(str(value))

    def add(self, *paths):
        self.element.locator("[data-chooses=files]").set_input_files(paths)
        expect(self.element.locator(".dl-face")).to_contain_text("Drop or choose more")

    def start(self, question=None):
        if question:
            self.field("Question for every picture").fill(question)
        self.user.press("Start the batch")

    def open(self, path):
        self.element.locator("[data-opens=results]").set_input_files(path)
        expect(self.chosen).to_have_text(f"File: {path.name}")

    def row(self, item_id):
        return self.rows.and_(self.page.locator(f"[data-id='{item_id}']"))
