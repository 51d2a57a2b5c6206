import httpx
import pytest

from tests.support.serving import ODD_METHODS, serving


@pytest.fixture(scope="session")
def local_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("local")


@pytest.fixture(scope="session")
def address(local_folder, pair):
    """Starts a local server with the default access rules and small limits."""
    options = ["serve", "--models", ",".join(pair), "--plugin", ODD_METHODS]
    limits = {"megabytes": 2, "stored_megabytes": 3, "reconnect_seconds": 1}
    with serving(local_folder, *options, limits=limits) as server_address:
        yield server_address


@pytest.fixture(scope="session")
def http(address):
    with httpx.Client(base_url=address, trust_env=False, timeout=120) as client:
        yield client
