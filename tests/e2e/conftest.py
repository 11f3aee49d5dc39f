import pytest

from knowtree import Client
from tests.browser import tab
from tests.server import Server


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """An embedded server for one module, with a `client` and the console's sign-in `link`."""
    with Server(tmp_path_factory.mktemp("console") / "data") as started:
        started.link = started.run("console").stdout.strip()
        started.console = f"{started.address['http']}/console/"
        with Client(started.address["http"], started.token) as started.client:
            yield started


@pytest.fixture
def page(browser, served):
    """A tab that has signed in to the console as the server's owner."""
    with tab(browser, base_url=served.console) as opened:
        opened.goto(served.link)
        yield opened
