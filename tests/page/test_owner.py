"""The token in a browser, on a server with a generated token behind a real nginx."""

import re
import sys

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.batch_tab import BatchTab
from tests.support.nginx import nginx
from tests.support.serving import counting_requests, free_port, serving, until

pytestmark = pytest.mark.browser
PREFIX = "/lens"  # This prefix is the hardest case, since the page's routes also begin with it.
RECORD_ADDRESS = "import sys; open('opened', 'w').write(sys.argv[1])"


def test_the_opened_address_makes_a_browser_the_owner_behind_a_prefix(visit, tiny, photo, tmp_path):
    (tmp_path / "browser.py").write_text(RECORD_ADDRESS)
    variables = {"DECODELENS_TOKEN": "", "BROWSER": f'"{sys.executable}" browser.py %s'}
    options = ["serve", "--open", "--root-path", f"{PREFIX}/", "--models", tiny()]
    with (
        serving(tmp_path, *options, **variables) as direct,
        nginx(tmp_path / "nginx", free_port(), PREFIX, direct) as address,
    ):
        token = (tmp_path / "home" / "token").read_text().strip()
        until(lambda: (tmp_path / "opened").exists() and (tmp_path / "opened").read_text())
        (opener,) = (tmp_path / "home").glob("open-*.html")
        assert (tmp_path / "opened").read_text() == opener.as_uri()
        assert f'url={direct}?token={token}"' in opener.read_text()
        assert opener.stat().st_mode & 0o077 == 0
        assert httpx.get(f"{direct[:-1]}{PREFIX}/config", trust_env=False).is_success

        user = visit(address, owner=False)
        page = user.page
        user.add(photo)
        user.choose("Greedy")
        user.set("New tokens", 2)
        user.ask("What?")
        assert user.run().prompt == "What?"
        expect(user.settings().get_by_label("Your own models")).to_be_hidden()
        BatchTab(user)
        expect(page.get_by_text("Only the server's owner can run batches")).to_be_visible()

        page.goto(f"{address}?token={token}&view=kept")
        user.idle()
        assert page.url.partition("#")[0] == f"{address}?view=kept"
        page.goto(f"{address}?token=wrong")  # A bad link does not sign the owner out.
        user.idle()
        batch = BatchTab(user)
        batch.choose(tokens=2)
        batch.add(photo)
        batch.start("What?")
        expect(batch.rows).to_have_count(1)
        assert page.context.cookies() == []
        page.close()
    log = (tmp_path / "nginx" / "access.log").read_text()
    assert re.search(rf'"GET {PREFIX}/theme.css\S* HTTP/1.1" 200', log)
    failed = re.findall(r'"\w+ (\S+) HTTP/1.1" (?:40[34]|500)', log)
    assert set(failed) <= {"/favicon.ico"}  # A browser may ask for that one by itself.


def test_the_token_goes_to_no_other_port(user):
    with counting_requests() as (url, requests):
        with user.page.expect_request(url) as sent:
            user.page.evaluate("(url) => fetch(url).catch(() => {})", url)
        assert "x-decodelens-token" not in sent.value.headers
        until(lambda: requests)
    user.troubles.remove(url)
