"""One browser for all tests of the viewer's page."""
from collections.abc import Iterator

import pytest

from support.browser import Browser, open_browser


@pytest.fixture(scope="session")
def opened_browser(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Browser]:
    with open_browser(tmp_path_factory.mktemp("browser")) as opened:
        yield opened


@pytest.fixture
def browser(opened_browser: Browser) -> Iterator[Browser]:
    opened_browser.resize(1440)
    yield opened_browser
    assert not opened_browser.all("img") and opened_browser.driver.title != "taken"
    assert opened_browser.script_errors() == []
