from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.page.visitor import Visitor
from tests.support.serving import EXAMPLE_PLUGIN, ODD_METHODS, launch_browser, serving

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield launch_browser(playwright)


@pytest.fixture(scope="package")
def server_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("server")


@pytest.fixture(scope="package")
def server(server_folder, pair):
    options = ["--models", ",".join(pair), "--plugin", ODD_METHODS, "--plugin", EXAMPLE_PLUGIN]
    options += ["--plugin", Path(__file__).with_name("slow_check.py")]
    with serving(server_folder, "serve", *options) as address:
        yield address


@pytest.fixture
def visit(browser, tmp_path):
    """Opens an address. Afterwards no script may have failed, and no other host been asked."""
    visitors = []

    def open_page(address, **options):
        visitors.append(Visitor(browser, address, tmp_path, **options))
        return visitors[-1]

    yield open_page
    for visitor in visitors:
        visitor.page.context.close()
    assert [trouble for visitor in visitors for trouble in visitor.troubles] == []


@pytest.fixture
def user(visit, server):
    return visit(server)
