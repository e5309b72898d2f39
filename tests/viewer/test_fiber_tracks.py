"""Fibers on the timeline and in the zone tree."""
from collections.abc import Iterator

import pytest

from support import Builder, Capture, Memprof
from support.browser import Browser
from support.viewer import Viewer, viewing

# Below the memory track come the thread's, with room for two rows, and the fiber's.
THREAD_Y, FIBER_Y, ROW = 155, 221, 19
BRIGHTNESS = """
const [x, y] = arguments, canvas = document.querySelector('canvas.tracks, .tracks canvas');
const [red, green, blue] = canvas.getContext('2d').getImageData(x, y, 1, 1).data;
return red + green + blue;
"""


@pytest.fixture(scope="module")
def capture(memprof: Memprof, build: Builder) -> Capture:
    return memprof.record([build("fibers/scenarios.c", "-pthread"), "loading"])


@pytest.fixture(scope="module")
def viewer(memprof: Memprof, capture: Capture) -> Iterator[Viewer]:
    with viewing(memprof, capture.path) as served:
        yield served


def look_at(browser: Browser, viewer: Viewer, capture: Capture, size: int) -> float:
    """Shows the 10 ms after the block of that size, in which the program sleeps. Returns their middle."""
    start = capture.value(f"SELECT alloc_ns FROM allocations WHERE size = {size}")
    browser.open(f"{viewer.url}#timeline?view={start}-{start + 10_000_000}")
    return float(browser.find(".tracks").size["width"] / 2)


def test_a_suspended_zone_is_faded(browser: Browser, viewer: Viewer, capture: Capture) -> None:
    brightness = []
    for size, runs in (1001, True), (1002, False):
        x = look_at(browser, viewer, capture, size)
        brightness.append(browser.driver.execute_script(BRIGHTNESS, x, FIBER_Y))
        on_fiber, on_thread = (browser.tooltip(".tracks", x, y) for y in (FIBER_Y + ROW, THREAD_Y))
        assert "read" in on_fiber and "fiber 1" in on_fiber and ("Suspended" in on_fiber) != runs
        assert "schedule" in on_thread and ("Suspended" in on_thread) == runs
    assert brightness[0] != brightness[1]


@pytest.mark.parametrize("y, name", [(FIBER_Y, "load"), (THREAD_Y, "schedule")])
def test_a_call_has_only_its_own_blocks(browser: Browser, viewer: Viewer, capture: Capture, y: int,
                                        name: str) -> None:
    browser.point(".tracks", look_at(browser, viewer, capture, 1002), y).click().perform()
    browser.find(".details h1", name)
    browser.settle()
    assert "Running" in browser.find(".details").text and "Suspended" in browser.find(".details").text
    (zone,) = capture.query(f"SELECT * FROM zones WHERE name = '{name}'")
    sites = viewer.ask("range", from_=zone["start_ns"], to=zone["end_ns"], fiber=zone["fiber_id"] or 0,
                       frees=0)
    assert sum(row["allocated_count"] for row in sites["sites"]["rows"]) == 2
    assert ("1004 B" in browser.find(".details").text) == (name == "schedule")


def test_the_zone_tree_splits_the_total(browser: Browser, viewer: Viewer) -> None:
    browser.open(f"{viewer.url}#zones")
    assert {"Running", "Suspended"} <= {heading.text for heading in browser.all("th")}
