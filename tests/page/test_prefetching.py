"""The server gets ready while the visitor fills in the form."""

import pytest
from playwright.sync_api import expect

from tests.support.paths import SUPPORT
from tests.support.serving import serving, until

pytestmark = pytest.mark.browser


def test_using_the_form_starts_the_download_and_a_picture_is_encoded_before_run(
    visit, pair, photo, tmp_path
):
    (downloading := tmp_path / "downloading").touch()
    (encoded := tmp_path / "encoded").touch()
    plugin = SUPPORT / "slow_loading.py"
    with serving(tmp_path, "serve", "--models", ",".join(pair), "--plugin", plugin) as address:
        user = visit(address)
        notice = user.page.locator(".dl-notice")
        user.example("video")
        expect(notice).to_contain_text("after loading 2 models")
        assert downloading.read_text() == ""

        user.question.click()
        expect(notice).to_contain_text("Downloading the model: 5 of 10 MB. You can press Run")
        expect(notice.locator("progress")).to_have_attribute("value", "0.5")
        user.press("Remove")
        user.choose("Greedy", "ATED")
        user.set("New tokens", 2)
        user.add(photo)
        with user.page.expect_response("**/lens/prefetch?*"):
            user.set("Seed", 7)
        downloading.unlink()
        until(lambda: encoded.read_text() == "xxxx")
        expect(notice).to_contain_text("Short answers take less")
        user.ask("What is this?")
        assert encoded.read_text() == "xxxx"
        assert [len(result.token_ids) for result in user.run().results] == [2] * 3
