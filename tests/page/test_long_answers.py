"""Reasoning and very long answers on a card, in an offline report."""

import pytest
from playwright.sync_api import expect

from decodelens.answers.reasoning import strip_reasoning
from decodelens.records.run import Choice, Result, Step
from tests.support.reports import open_report
from tests.support.runs import recorded

pytestmark = pytest.mark.browser

TEXTS = [
    "<think>A 🐈?</think>\n\nA dog.",
    "It barks.\n</think>A dog.",
    "[THINK]One[/THINK] <thinking>Two</thinking> A dog.",
    "◁think▷Hm◁/think▷A dog.",
    "<|channel>thought Hm<channel|>A dog.",
    "<think>Cut off",
    "I think it is a dog.",
]


def answer(pieces):
    def step(piece):
        top = [Choice(token_id=0, label=piece, p=0.5, logit=0)]
        return Step(token_id=0, label=piece, entropy=1, top=top)

    return Result(
        method="greedy",
        models=["vlm"],
        text="".join(pieces).strip(),
        pieces=pieces,
        token_ids=[0] * len(pieces),
        steps=list(map(step, pieces)),
        finish="eos",
    )


def run_of(*results):
    changes = {"results": list(results), "check": None, "disagreement": None}
    return recorded("easy").model_copy(update=changes)


def test_a_card_shows_the_graded_answer_and_collapses_the_reasoning(visit, tmp_path):
    user = open_report(visit, tmp_path, run_of(*(answer(list(text)) for text in TEXTS)))
    assert user.cards.locator(".dl-answer").all_text_contents() == list(map(strip_reasoning, TEXTS))
    expect(user.cards.locator(".dl-reasoning")).to_have_count(len(TEXTS) - 1)
    card = user.cards.first
    card.get_by_text("Reasoning: 21 tokens").click()
    card.locator(".dl-thoughts").get_by_text("🐈").click()
    expect(user.page.locator(".dl-inspector .dl-place")).to_contain_text("step 10 of")


def test_any_of_32768_tokens_can_be_inspected_with_few_elements(visit, tmp_path):
    words = [f" w{number}" for number in range(32_768)]
    run = run_of(answer(words), answer(["<think>", *words[:-3], "</think>", "Yes"]))
    user = open_report(visit, tmp_path, run)
    text = user.cards.first.locator(".dl-answer")
    assert text.text_content() == run.results[0].text
    # Scrolls to a word far from the selected token, and returns its place on the screen.
    x, y = text.evaluate(
        """(text) => {
          const node = text.lastChild.firstChild, range = document.createRange();
          const at = node.data.indexOf("w20000");
          range.setStart(node, at + 2);
          range.setEnd(node, at + 3);
          const top = (part) => part.getBoundingClientRect().top;
          text.scrollTop += top(range) - top(text) - 40;
          const box = range.getBoundingClientRect();
          return [box.left + 2, box.top + 5];
        }"""
    )
    user.page.mouse.click(x, y)
    expect(user.page.locator(".dl-inspector .dl-place")).to_have_text("step 20001 of 32768")
    expect(text.locator(".dl-selected")).to_have_text("w20000")
    assert text.text_content() == run.results[0].text
    user.cards.last.get_by_text("Reasoning: 32,767 tokens").click()
    expect(user.cards.last.locator(".dl-thoughts")).to_contain_text("w32764")
    assert user.page.locator(".dl-run *").count() < 3000
