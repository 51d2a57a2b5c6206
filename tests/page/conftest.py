import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.paths import SUPPORT
from tests.support.serving import (
    EXAMPLE_PLUGIN,
    ODD_METHODS,
    launch_browser,
    owners_storage,
    serving,
)
from tests.support.visitor import Visitor

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield launch_browser(playwright)


@pytest.fixture(scope="session")
def server_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("server")


@pytest.fixture(scope="module")
def server(running_server, server_folder):
    """Returns the shared server, after deleting what earlier test files uploaded or evaluated."""
    for stored in (*server_folder.glob("uploads/*/*/"), *server_folder.glob("home/*/*/")):
        shutil.rmtree(stored, ignore_errors=True)
    return running_server


@pytest.fixture(scope="session")
def running_server(server_folder, pair):
    options = ["--models", ",".join(pair), "--plugin", ODD_METHODS, "--plugin", EXAMPLE_PLUGIN]
    options += ["--plugin", SUPPORT / "slow_check.py"]
    with serving(server_folder, "serve", *options) as address:
        yield address


@pytest.fixture
def visit(browser, tmp_path):
    """Opens an address. The test fails if a script throws or the page contacts another host."""
    visitors = []

    def open_page(address, owner=True, **options):
        if owner and address.startswith("http"):
            options.setdefault("storage_state", owners_storage(address))
        visitors.append(Visitor(browser, address, tmp_path, **options))
        return visitors[-1]

    yield open_page
    for visitor in visitors:
        visitor.page.context.close()
    assert [trouble for visitor in visitors for trouble in visitor.troubles] == []


@pytest.fixture
def user(visit, server):
    return visit(server)
