import pytest
from playwright.sync_api import expect

from tests.page.checked_runs import unchecked
from tests.page.test_documents import svg_text
from tests.support.runs import recorded

pytestmark = pytest.mark.browser


def test_the_page_opens_on_a_recorded_run_with_its_four_charts(user):
    run = recorded("caption")
    expect(user.page.get_by_text("Recorded run", exact=True)).to_be_visible()
    assert user.page.locator(".dl-answer").all_text_contents() == [r.text for r in run.results]
    ated, camd = run.results[2:]
    assert user.plotted("weights")[1]["y"] == [step.weights[1] for step in ated.steps]
    assert user.plotted("entropies")[0]["y"] == [step.entropy for step in ated.steps]
    assert user.plotted("posteriors")[0]["y"] == [c.posterior for c in camd.rounds[-1].clusters]
    assert user.plotted("stopping")[0]["y"] == [r.statistic for r in camd.rounds]


def test_one_selection_moves_through_text_charts_and_panel_with_no_request(user):
    page, steps = user.page, recorded("caption").results[2].steps

    def at(number):
        expect(page.locator(".dl-tokens .dl-working h3")).to_contain_text(f"Step {number}:")
        for place in (".dl-strip", ".dl-answer"):
            expect(page.locator(f"{place} .dl-selected")).to_have_attribute(
                "data-step", str(number - 1)
            )
        for chart in ("weights", "entropies"):
            marked = f"document.querySelector('[data-chart={chart}]').layout.shapes[0].x0"
            page.wait_for_function(f"{marked} === {number - 0.5}")
        expect(page.locator(".dl-tokens .dl-working")).to_contain_text(
            f"H = {steps[number - 1].entropy:.3f} nats"
        )

    user.chart("weights")
    page.wait_for_timeout(500)
    calls = []
    page.on("request", lambda request: request.url.startswith("http") and calls.append(request.url))
    user.card("ated").locator("[data-step='5']").click()
    at(6)
    page.keyboard.press("ArrowRight")
    at(7)
    user.press("Previous step")
    at(6)
    user.click_chart("weights", 30)
    at(30)
    user.click_chart("entropies", 12)
    at(12)
    page.locator(".dl-strip [data-step='20']").click()
    at(21)
    clean, noised, contrasted = (table.logit for table in steps[20].tables[:3])
    expect(page.locator(".dl-tokens .dl-working")).to_contain_text(
        f"(1 + 1) × {clean:.2f} − 1 × {noised:.2f} = {contrasted:.2f}"
    )
    assert calls == []


def test_rounds_clusters_and_candidates_are_linked(user):
    user.example("Hard: CAMD runs out of budget")
    section, camd = user.page.locator(".dl-rounds"), recorded("hard").results[3]
    expect(section.locator(".dl-verdict")).to_contain_text("out of budget")
    user.click_chart("stopping", 2)
    expect(section.locator(".dl-place")).to_have_text("round 2 of 4")
    user.click_chart("posteriors", 2)
    expect(section.locator("h3")).to_contain_text("in cluster 2")
    expect(section.locator(".dl-working")).to_contain_text(
        f"= {camd.rounds[1].clusters[1].weight:.3f}"
    )
    section.locator("button.dl-candidate", has_text="#3").click()
    expect(section.locator(".dl-quote")).to_have_text(camd.rounds[0].candidates[2].text)
    user.page.keyboard.press("ArrowLeft")
    expect(section.locator("button.dl-candidate")).to_have_count(4)


def test_delta_replays_a_recorded_run(user):
    run = recorded("hard")
    rounds = run.results[3].rounds
    for round_, statistic in zip(rounds, (0.3, 0.8, 0.96, 0), strict=True):
        round_.statistic = statistic
    rounds[2].decision = "confident"
    del rounds[3]
    user.open(run)
    slider, said = (
        user.page.get_by_label("What if delta were"),
        user.page.locator(".dl-delta output"),
    )
    for delta, expected, star in (
        ("0.75", "after round 1, on 4", 0),
        ("0.3", "after round 2, on 8", 1),
        ("0.01", "past round 3, the last one recorded", -1),
    ):
        slider.fill(delta)
        expect(said).to_contain_text(expected)
        symbols = "document.querySelector('[data-chart=stopping]').data?.[0].marker.symbol"
        user.page.wait_for_function(f"{symbols}?.indexOf('star') === {star}")
    expect(user.page.locator(".dl-verdict")).to_contain_text("As it ran, with δ = 0.05: ")
    saved = svg_text(user.download("Save the stopping chart as SVG"))
    for words in ("When it would stop with δ = 0.010", "round", "top cluster's posterior"):
        assert words in saved


def test_an_unchanged_answer_and_a_count_are_said_plainly(user):
    user.example("Easy: CAMD stops at once")
    expect(user.page.locator(".dl-summary")).to_contain_text("ATED changed nothing at")
    expect(user.card("camd")).to_contain_text("4 of 4 agreed")
    expect(user.page.locator(".dl-rounds")).to_contain_text("Agreement is not correctness")
    expect(user.page.get_by_placeholder("What is in this picture?")).to_have_value(
        "Is there a cat in the image?"
    )
    expect(user.page.locator(".dl-face")).to_contain_text("chelsea.png")


def test_the_word_diff_and_the_first_divergence(user):
    user.example("ATED does worse than greedy")
    run = unchecked("worse")
    # The same ids, as two tokenizers may give them to different words.
    cuts = (
        "There| is| no| red| watch.",
        "There| is| no| red| watch.|!",
        " Th|ere| is| a| red| watch.",
    )
    for result, cut in zip(run.results, cuts, strict=False):
        result.pieces, result.text = cut.split("|"), cut.replace("|", "").strip()
        result.token_ids = list(range(len(result.pieces)))
        result.steps = result.steps[: len(result.pieces)]
    run.results[3].pieces, run.results[3].text = [], "No."
    user.open(run)
    diff = user.page.locator(".dl-diff", has_text="ATED")
    assert (diff.locator("del").all_inner_texts(), diff.locator("ins").all_inner_texts()) == (
        ["no"],
        ["a"],
    )
    diff.get_by_role("button", name="first diverges at token 4").click()
    expect(user.page.locator(".dl-tokens .dl-place")).to_contain_text("step 4 of")
    expect(user.page.locator(".dl-diff h4").first).to_contain_text("first diverges at token 6")
    expect(user.page.locator(".dl-diff h4").last).to_have_text("CAMD")
    assert user.plotted("cost")[0]["x"] == [result.cost.seconds for result in run.results]


def test_invisible_and_split_tokens_are_shown(user):
    run = unchecked("easy")
    result = run.results[2]
    labels, result.pieces = (
        [" a", "\n", "<0xE7><0x8C>", "<0xAB>", "<end>"],
        [" a", "\n", "", "猫", ""],
    )
    result.steps, result.token_ids, result.text = result.steps[:5], result.token_ids[:5], "a\n猫"
    for step, label in zip(result.steps, labels, strict=True):
        step.label = label
    user.open(run)
    assert user.page.locator(".dl-strip span").all_text_contents() == [
        " a",
        "↵\n",
        labels[2],
        "猫",
        "<end>",
    ]
    user.card("ated").get_by_text("猫").click()
    expect(user.page.locator(".dl-tokens h3")).to_have_text("Step 4: <0xAB>")


def test_a_long_run_keeps_every_step_selectable(user):
    run = unchecked("caption")
    result = run.results[2]
    result.steps, result.pieces, result.token_ids = (
        result.steps * 8,
        result.pieces * 8,
        result.token_ids * 8,
    )
    result.text = "".join(result.pieces).strip()
    user.open(run)
    # One path for each model, not a thousand bars, is what keeps it responsive.
    user.page.wait_for_function(
        "document.querySelector('[data-chart=weights]').data[0].x.length === 512"
    )
    assert user.chart("weights").locator("path").count() < 100
    user.page.locator(".dl-strip [data-step='480']").click()
    for _ in range(31):
        user.page.keyboard.press("ArrowRight")
    expect(user.page.locator(".dl-tokens .dl-place")).to_have_text("step 512 of 512")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_phone_needs_no_sideways_scrolling(visit, server, scheme):
    user = visit(server, width=390, color_scheme=scheme)
    user.example("A video")
    user.chart("weights")
    user.page.get_by_text("What the models saw").click()
    expect(user.page.locator(".dl-views img")).to_have_count(4)
    assert user.page.evaluate("document.documentElement.scrollWidth") <= 390
