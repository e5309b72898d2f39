"""Gestures on the timeline, and what it keeps as the program runs on."""
from pathlib import Path

import pytest
from selenium.webdriver.common.keys import Keys

from support import Builder, Capture, Memprof, started, wait_until
from support.browser import Browser
from support.viewer import Viewer, viewing

HITCH, FRAMES = 123, 400
# Below the memory track, each of the two GPU tracks has a heading, one row and a gap.
FIRST_GPU_Y, TRACK = 155, 47
UPDATE_Y = FIRST_GPU_Y + 2 * TRACK + 19


@pytest.fixture(scope="module")
def program(build: Builder) -> Path:
    return build("viewer/frames.c", "-pthread")


def update(capture: Capture, frame: int) -> tuple[int, ...]:
    (zone,) = capture.tuples(
        f"SELECT id, start_ns, end_ns FROM zones WHERE name = 'update' AND frame = {frame}")
    return zone


def wait_for_view(browser: Browser, start: float, end: float) -> None:
    """Until the view is that stretch, with its margins."""
    def fits() -> bool:
        first, last = map(int, (browser.argument("view") or "0-0").split("-"))
        return first <= start < end <= last and last - first < 1.1 * (end - start)

    wait_until(fits)


def hitch_bar_x(browser: Browser) -> float:
    return float(browser.find(".frame-strip").size["width"] * (HITCH + 0.5) / FRAMES)


@pytest.mark.parametrize("share", [0.3, 0.9])
def test_a_double_click_zooms_to_what_it_hit(browser: Browser, viewer: Viewer, capture: Capture,
                                             share: float) -> None:
    """The panel that the first click opens moves the zone, or covers it."""
    zone, start, end = update(capture, 300)
    length = 20 * (end - start)
    first = int((start + end) / 2 - share * length)
    view = f"{first}-{first + length}"

    def zooms() -> bool:
        """On a busy machine, the two clicks can come too far apart."""
        browser.open(f"{viewer.url}#timeline?view={view}")
        x = browser.find(".tracks").size["width"] * share
        browser.point(".tracks", x, UPDATE_Y).click().pause(0.1).click().perform()
        return browser.argument("view") != view

    wait_until(zooms)
    wait_for_view(browser, start, end)
    assert browser.argument("selected") == f"zone:{zone}"


def test_steps_start_at_the_selected_zone(browser: Browser, viewer: Viewer, capture: Capture) -> None:
    browser.open(f"{viewer.url}#timeline?search=update&selected=zone:{update(capture, 50)[0]}")
    for button, frame in [("Next", 51), ("Next", 52), ("Previous", 51)]:
        browser.click("button", button)
        browser.find(".details dl", f"Frame{frame}Thread")
    browser.click(".details td", "frame")
    for title, frame in [("update", 51), ("update", 52), ("update", 51), ("update", 50)]:
        browser.back()
        browser.find(".details h1", title)
        browser.find(".details dl", f"Frame{frame}Thread")


def test_back_undoes_a_zoom(browser: Browser, viewer: Viewer) -> None:
    browser.open(f"{viewer.url}#timeline")
    browser.wheel(".tracks", -400)
    zoomed = wait_until(lambda: browser.argument("view"))
    browser.click("button", "Show all")
    for view in zoomed, "":
        browser.back()
        assert browser.argument("view") == view and browser.all(".view.timeline")


def test_the_selected_zone_is_on_screen(browser: Browser, viewer: Viewer, capture: Capture) -> None:
    middle = capture.value("SELECT (start_ns + end_ns) / 2 FROM zones WHERE name = 'straggler'")

    def is_shown() -> bool:
        """So near the capture's end, the zone need not be in the middle of the view."""
        first, last = map(int, browser.argument("view").split("-"))
        size = browser.find(".tracks").size
        x = size["width"] * (middle - first) / (last - first)
        return any("straggler" in browser.tooltip(".tracks", x, y)
                   for y in range(int(size["height"]) - 10, 0, -18))

    browser.open(f"{viewer.url}#timeline")
    browser.actions().send_keys("/", "straggler", Keys.ENTER).perform()
    browser.find(".details h1", "straggler")
    wait_until(is_shown)
    browser.open(browser.driver.current_url)
    wait_until(is_shown)


def test_search_finds_gpu_zones_and_escape_leaves_it(browser: Browser, viewer: Viewer) -> None:
    browser.open(f"{viewer.url}#timeline")
    browser.actions().send_keys("/", "shad", Keys.ENTER).perform()
    browser.find(".details h1", "shadows")
    view = browser.argument("view")
    browser.actions().send_keys(Keys.ESCAPE, "s").perform()
    wait_until(lambda: browser.argument("view") != view)
    assert browser.find("input[type=search]").get_property("value") == "shad"


def test_drift_moves_a_whole_context(browser: Browser, viewer: Viewer, capture: Capture) -> None:
    origin = capture.value("SELECT min(start_ns) FROM gpu_zones")
    (zone,) = capture.query("SELECT * FROM gpu_zones WHERE name = 'upload'")
    browser.open(f"{viewer.url}#timeline?selected=gpu:{zone['id']}")
    browser.find("input[name=drift]").send_keys(Keys.HOME, "10000")
    browser.find(".details dl", "moves it by 14.0 ms")
    browser.click("button", "Zoom to zone")
    start = origin + (zone["start_ns"] - origin) * 1.1
    wait_for_view(browser, start, start + zone["duration_ns"] * 1.1)
    browser.settle()
    width = browser.find(".tracks").size["width"]
    for share in 0.06, 0.94:
        assert "upload" in browser.tooltip(".tracks", width * share, FIRST_GPU_Y + TRACK)


def test_the_slowest_frame(browser: Browser, viewer: Viewer, capture: Capture) -> None:
    ((frame, start, end),) = capture.tuples(
        "SELECT frame, start_ns, start_ns + duration_ns FROM frames ORDER BY duration_ns DESC LIMIT 1")
    browser.open(f"{viewer.url}#timeline")
    top_row = "const c = arguments[0]; return [...c.getContext('2d').getImageData(0, 16, c.width, 1).data]"
    opaque = browser.driver.execute_script(top_row, browser.find(".frame-strip"))[3::4]
    tallest = [x for x, alpha in enumerate(opaque) if alpha == 255]
    assert tallest and max(abs(x - len(opaque) * (frame + 0.5) / FRAMES) for x in tallest) < 4
    browser.click("button", "Slowest frame")
    wait_for_view(browser, start, end)


def test_bars_are_divided_among_zones(browser: Browser, viewer: Viewer) -> None:
    browser.open(f"{viewer.url}#timeline")
    x = hitch_bar_x(browser)
    browser.choose("Bars", "zones of main")
    parts = browser.tooltip(".frame-strip", x, 40)
    assert f"Frame {HITCH}" in parts and parts.index("update") < parts.index("render")
    pixel = "return [...arguments[0].getContext('2d').getImageData(arguments[1], 40, 1, 1).data]"
    assert browser.driver.execute_script(pixel, browser.find(".frame-strip"), int(x) - 1) == [255, 0, 0, 255]
    browser.choose("Bars", "GPU zones of queue")
    assert "shadows\n7.00 ms" in browser.tooltip(".frame-strip", x + 0.5, 41)


def test_a_page_opened_before_the_first_zone(browser: Browser, memprof: Memprof, program: Path) -> None:
    def check_the_strip_zooms() -> None:
        before = browser.tooltip(".frame-strip", 30, 40)
        browser.wheel(".frame-strip", -150)
        browser.settle()
        assert before.split("\n")[0] != browser.tooltip(".frame-strip", 30, 40).split("\n")[0]

    capture = memprof.new_capture()
    with started([program, "waiting"], memprof.preload(capture.path)) as running:
        assert running.stdin and running.stdout and running.stdout.readline()
        with viewing(memprof, capture.path) as viewer:
            browser.open(f"{viewer.url}#timeline")
            browser.find(".toolbar .dim", "No zones")
            running.stdin.write("\n")
            running.stdin.flush()
            assert running.stdout.readline()
            browser.find("input[type=search]")
            browser.find("input[name=drift]")
            right = browser.find(".frame-strip").size["width"] - 2
            wait_until(lambda: f"Frame {FRAMES - 1}" in browser.tooltip(".frame-strip", right, 40))
            assert "No zones" not in browser.find(".toolbar").text
            assert browser.find(".ruler").size["height"] > 30
            check_the_strip_zooms()
            running.communicate("\n")
            browser.find(".state", "complete")
            check_the_strip_zooms()
