"""A job outlasts a lost connection and a reload, and a server restart loses no work."""

import pytest
from playwright.sync_api import expect

from decodelens.evaluation.results import read_results
from tests.support.batch_tab import BatchTab
from tests.support.proxy import Proxy
from tests.support.serving import ODD_METHODS, in_queue, serving, until

pytestmark = pytest.mark.browser


def wait_for_more_tokens(user):
    steps = user.cards.last.locator(".dl-answer [data-step]")
    expect(steps.first).to_be_attached()
    last = int(steps.last.get_attribute("data-step"))
    until(lambda: int(steps.last.get_attribute("data-step")) > last + 3)


def test_a_run_survives_a_lost_connection_and_a_reload_and_stop_is_sent_on_reconnection(
    visit, server, photo
):
    with Proxy(server) as proxy:
        user = visit(proxy.address)
        user.add(photo)
        user.choose("Endless")
        user.set("New tokens", 3000)
        user.set("endless.pause", 0.1)
        user.start("Go on")
        user.started()
        wait_for_more_tokens(user)
        proxy.cut()
        expect(user.page.locator(".dl-notice")).to_contain_text("The connection was lost")
        proxy.target = server
        expect(user.page.locator(".dl-notice")).to_contain_text("left")
        user.reload()
        wait_for_more_tokens(user)
        expect(user.question).to_have_value("Go on")
        expect(user.page.locator(".dl-face")).to_contain_text("photo.png ·")
        expect(user.settings().get_by_role("checkbox", name="Endless")).to_be_checked()
        expect(user.page.get_by_label("New tokens")).to_have_value("3000")
        expect(user.page.get_by_label("endless.pause")).to_have_value("0.1")
        proxy.cut()
        user.press("Stop")
        expect(user.page.locator(".dl-notice")).to_contain_text("Stop will be sent when")
        assert in_queue(server) == 1
        proxy.target = server
        user.idle()
        expect(user.page.get_by_label("History")).to_contain_text("History (1)")
        run = user.run()
    (result,) = run.results
    assert (result.finish, in_queue(server)) == ("cancelled", 0)
    # No event was missed or folded twice.
    assert (len(result.steps), len(run.seen)) == (result.cost.tokens, 1)


def test_a_restart_keeps_partial_results_and_both_a_run_and_a_batch_can_start_again(
    visit, server, server_folder, pair, photo, tmp_path
):
    """The shared server stands for the second process, behind the same address."""
    table = tmp_path / "set.csv"
    table.write_text("media,question,answers\n" + "".join(f"photo.png,{n}?,a\n" for n in range(8)))
    options = ["serve", "--models", ",".join(pair), "--plugin", ODD_METHODS]
    with Proxy(None) as proxy:
        with serving(tmp_path, *options, DECODELENS_HOME=str(server_folder / "home")) as first:
            proxy.target = first
            user = visit(proxy.address)
            user.add(photo)
            user.choose("Endless")
            batch = BatchTab(user)
            batch.choose("Endless", tokens=1, **{"endless.pause": 0.6})
            batch.add(table, photo)
            batch.start()
            expect(batch.element).to_contain_text("of 8 items, about")
            user.press("Stop this batch")
            user.idle()
            # This takes the newest results, since other tests leave theirs in the shared server's
            # folder.
            results = max((server_folder / "home").glob("evaluations/*/results.jsonl"))
            finished_outcomes = read_results(results).outcomes
            assert 0 < len(finished_outcomes) < 8

            user.page.get_by_role("tab", name="Compare").click()
            user.set("New tokens", 3000)
            user.start("Go on")
            user.started()
            wait_for_more_tokens(user)
            proxy.cut()
        proxy.target = server
        expect(user.problem).to_contain_text("The server was restarted")
        user.idle()
        kept = user.run()
        assert kept.results[0].token_ids
        user.set("New tokens", 2)
        user.ask("Again")
        assert user.run().results[0].finish == "length"
        user.reload()
        user.idle()
        user.recall(1)
        assert user.run() == kept

        expect(BatchTab(user).chosen).to_contain_text(f"{len(finished_outcomes)} of 8 items · ")
        user.press("Resume")
        until(lambda: in_queue(server) == 1)
        user.page.reload()
        expect(batch.chosen).to_contain_text("set · 8 items · ")
        expect(batch.rows).to_have_count(8)
        outcomes = read_results(results).outcomes
        assert outcomes[: len(finished_outcomes)] == finished_outcomes and len(outcomes) == 8
        user.press("Delete")
        user.press("Delete for good?")
        until(lambda: not results.parent.exists())
