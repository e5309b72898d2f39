"""One browser for all tests of the viewer's page, and a viewer on the `program` of each file."""
from collections.abc import Iterator
from pathlib import Path

import pytest

from support import Capture, Memprof
from support.browser import Browser, open_browser
from support.viewer import Viewer, viewing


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


@pytest.fixture(scope="module")
def capture(memprof: Memprof, program: Path) -> Capture:
    return memprof.record([program])


@pytest.fixture(scope="module")
def viewer(memprof: Memprof, capture: Capture) -> Iterator[Viewer]:
    with viewing(memprof, capture.path) as served:
        yield served
