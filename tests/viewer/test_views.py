"""The viewer in a real browser, by real clicks."""
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest
from selenium.webdriver.common.keys import Keys

from support import Builder, Capture, Memprof, started, wait_until
from support.browser import Browser
from support.viewer import Viewer, viewing

HOSTILE = "</script><img src=x onerror=\"document.title='taken'\">&amp;'"
# The timeline's geometry: a heading, a row of zones, and the memory track with its gap.
HEADING, ROW, GAP, MEMORY = 22, 19, 6, 96
BELOW_MESSAGES = HEADING + MEMORY + GAP + HEADING + ROW + GAP


@pytest.fixture(scope="module")
def scene(memprof: Memprof, build: Builder) -> Capture:
    return memprof.record([build("viewer_scene.c", "-pthread")])


@pytest.fixture(scope="module")
def viewer(memprof: Memprof, scene: Capture) -> Iterator[Viewer]:
    with viewing(memprof, scene.path) as served:
        yield served


def zone_y(depth: int) -> int:
    return BELOW_MESSAGES + HEADING + depth * ROW + ROW // 2


def shown_range(browser: Browser, unlike: tuple[int, ...] = ()) -> tuple[int, ...]:
    """Waits until the URL holds a view other than `unlike`."""
    def current() -> tuple[int, ...]:
        return tuple(int(text) for text in browser.argument("view").split("-") if text)

    wait_until(lambda: current() not in ((), unlike))
    return current()


def slow_frame(scene: Capture) -> tuple[int, int]:
    ((start, end),) = scene.tuples("SELECT start_ns, start_ns + duration_ns FROM frames WHERE frame = 12")
    return start, end


def test_overview_to_source(browser: Browser, viewer: Viewer) -> None:
    browser.open(viewer.url)
    assert "3.01 MiB" in browser.find(".card", "Peak heap").text
    assert "3.00 MiB" in browser.find("tr", HOSTILE).text
    assert HOSTILE in browser.tooltip(".memory-chart", 600, 100)
    assert all(url.startswith(viewer.url) for url in browser.driver.execute_script(
        "return performance.getEntriesByType('resource').map((entry) => entry.name)"))
    browser.click("tr:has(.kind)", "lose_block")
    browser.click(".stack a", "lose_block")
    line = browser.find(".source-pane .selected").text
    assert "the line that leaks" in line and "13.7 KiB" in line


def test_source_and_assembly(browser: Browser, viewer: Viewer) -> None:
    browser.open(f"{viewer.url}#source")
    browser.find("input[type=search]").send_keys("simulate", Keys.ENTER)
    browser.click("button", "Both")
    browser.click(".source-pane tr", "lose_block();")
    assert any("lose_block" in row.text for row in browser.all(".assembly-pane .selected"))
    assert browser.all(".assembly-pane svg path") and browser.all(".source-pane .syntax-keyword")

    browser.click(".assembly-pane tr:has(a[href]) td", "")
    browser.find(".assembly-pane .selected .flow", "reads")
    assert len(browser.all(".source-pane .selected")) == 1
    browser.click("button", "Save as text")
    assert "make_particle" in browser.downloaded("listing.txt")
    browser.click(".assembly-pane a", "make_particle")
    browser.find(".heading b", "make_particle")
    browser.driver.back()
    browser.find(".heading b", "simulate")

    browser.open(f"{viewer.url}#source?function=absent")
    browser.find(".error", "absent")


def test_the_source_shows_the_counters_ratios(browser: Browser, memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("viewer_scene.c", "-pthread")])
    with closing(sqlite3.connect(capture.path)) as db, db:
        db.execute("UPDATE capture_info SET cpu_hz = 1000")
        db.execute("INSERT INTO cpu_totals (stack_id, samples, cycles, instructions) "
                   "SELECT id, 1, 1000, 2500 FROM stacks")
    with viewing(memprof, capture.path) as viewer:
        browser.open(f"{viewer.url}#source?function=lose_block")
        assert "IPC 2.50" in browser.find(".heading").text


def test_a_frame_and_its_zones(browser: Browser, viewer: Viewer, scene: Capture) -> None:
    browser.open(f"{viewer.url}#timeline")
    bar_x = browser.find(".frame-strip").size["width"] * 12.5 / 60
    assert "Frame 12" in browser.tooltip(".frame-strip", bar_x, 40)
    browser.actions().click().perform()
    first, last = shown_range(browser)
    start, end = slow_frame(scene)
    assert first <= start < end <= last and last - first < 1.1 * (end - start)

    browser.settle()
    assert HOSTILE in browser.tooltip(".tracks", 700, zone_y(0))
    specks_ns = scene.value("SELECT min(start_ns) FROM zones WHERE frame = 12 AND name = 'speck'")
    specks_x = (specks_ns - first) / (last - first) * browser.find(".tracks").size["width"] + 1
    assert "zones, too small to draw" in browser.tooltip(".tracks", specks_x, zone_y(2))
    browser.point(".tracks", 700, zone_y(1)).click().perform()
    browser.find(".details h1", "simulate")
    browser.find(".details section:nth-of-type(1)", HOSTILE)
    assert "300" in browser.find(".details tr", "speck").text
    assert "240 B" in browser.find(".details tr", "make_particle").text
    browser.click(".details td", "spawn")
    browser.click("button", "Zoom to zone")
    zoomed = shown_range(browser, (first, last))

    browser.open(browser.driver.current_url)
    browser.find(".details h1", "spawn")
    assert "spawn" in browser.tooltip(".tracks", 400, zone_y(2)) and shown_range(browser) == zoomed


def test_zones_have_the_programs_colours(browser: Browser, viewer: Viewer, scene: Capture) -> None:
    browser.open("{}#timeline?view={}-{}".format(viewer.url, *slow_frame(scene)))
    script = "return [...arguments[0].getContext('2d').getImageData(900, arguments[1], 1, 1).data]"
    assert browser.driver.execute_script(script, browser.find(".tracks"), zone_y(1)) == [255, 0, 0, 255]


def test_wheel_drag_and_keys(browser: Browser, viewer: Viewer, scene: Capture) -> None:
    duration = scene.value("SELECT duration_ns FROM capture")
    browser.open(f"{viewer.url}#timeline")
    browser.wheel(".tracks", -400)
    zoomed = shown_range(browser)
    assert zoomed[1] - zoomed[0] < duration / 2
    browser.point(".tracks", 600, 60).click_and_hold().move_by_offset(-200, 0).release().perform()
    panned = shown_range(browser, zoomed)
    assert panned[0] > zoomed[0] and panned[1] - panned[0] == pytest.approx(zoomed[1] - zoomed[0], abs=2)
    browser.actions().send_keys("a").perform()
    left = shown_range(browser, panned)
    assert left[0] < panned[0]
    browser.actions().send_keys(Keys.HOME).perform()
    assert shown_range(browser, left) == (0, duration)


def test_searching_for_a_zone(browser: Browser, viewer: Viewer) -> None:
    browser.open(f"{viewer.url}#timeline")
    browser.actions().send_keys("/", "SIMUL").perform()
    browser.find("[role=status]", "20 zones")
    for frame in range(2):
        browser.actions().send_keys(Keys.ENTER).perform()
        browser.find(".details dl", f"Frame{frame}Thread")
    browser.click("button", "Longest")
    browser.find(".details dl", "Frame12Thread")


def test_selecting_a_range(browser: Browser, viewer: Viewer, scene: Capture) -> None:
    browser.open(f"{viewer.url}#timeline")
    browser.point(".ruler", 900, 8).click_and_hold().move_by_offset(-890, 0).release().perform()
    start, end = wait_until(lambda: browser.argument("range")).split("-")
    blocks = scene.value(f"SELECT sum(size = 48) FROM allocations WHERE alloc_ns BETWEEN {start} AND {end}")
    assert blocks > 0 and f" {blocks} " in browser.find(".details tr", "make_particle").text
    browser.click(".details a", "Allocations")
    assert browser.find("tbody").text.count("make_particle") == blocks


def test_a_gpu_zone_shows_its_submission(browser: Browser, memprof: Memprof) -> None:
    engine = memprof.record([memprof.prefix / "bin" / "example-engine", 10])
    zone = engine.query("SELECT * FROM gpu_zones WHERE depth = 0 ORDER BY start_ns LIMIT 1 OFFSET 5")[0]
    first, last = min(zone["submit_ns"], zone["start_ns"]), zone["start_ns"] + zone["duration_ns"]
    with viewing(memprof, engine.path) as viewer:
        browser.open(f"{viewer.url}#timeline?view={first}-{last}")
        x = browser.find(".tracks").size["width"] * (1 - zone["duration_ns"] / 2 / (last - first))
        undrifted = browser.tooltip(".tracks", x, zone_y(0))
        assert zone["context"] in undrifted
        highlighted = """const canvas = arguments[0];
            const pixels = new Uint32Array(canvas.getContext('2d').getImageData(0, 0, 1400, 800).data.buffer);
            return pixels.includes(0xff8c14d4) || pixels.includes(0xffc15fff);"""
        wait_until(lambda: browser.driver.execute_script(highlighted, browser.find(".tracks")))
        browser.actions().click().perform()
        browser.find(".details dl", "before it ran")
        browser.click(".close")
        browser.find("input[name=drift]").send_keys(Keys.HOME, "9000000")
        browser.settle()
        assert browser.tooltip(".tracks", x, zone_y(0)) != undrifted


def test_the_flame_graph(browser: Browser, viewer: Viewer) -> None:
    browser.open(viewer.url)
    browser.click("nav a", "Flame graph")
    browser.click("label", "Innermost first")
    assert "load_texture" in browser.tooltip(".flame-graph", 300, 33)
    browser.click("button", "Count")
    browser.find("input[type=search]").send_keys("LOSE")
    browser.find("[role=status]", "20 (")
    browser.point(".flame-graph", 300, 33).click().perform()
    browser.find(".flame b", "make_particle")
    assert "make_particle" in browser.tooltip(".flame-graph", 1380, 33)
    browser.click("a", "Callers and callees")
    assert browser.find(".details tr", "simulate").text.startswith("100")
    browser.click(".details td", "simulate")
    assert browser.find(".details tr", "lose_block").text.startswith("20")


def test_the_zone_tree(browser: Browser, viewer: Viewer) -> None:
    browser.open(f"{viewer.url}#zones")
    assert "6,000" in browser.find("tr", "speck").text
    browser.click("td", "simulate")
    assert len(browser.all("tbody tr")) == 2
    browser.click("tbody tr:last-child a", "longest")
    browser.find(".details dl", "Frame12Thread")
    browser.open(f"{viewer.url}#zones?to=1")
    assert "in this range" in browser.find(".empty").text


def test_the_allocation_list_and_the_address_map(browser: Browser, viewer: Viewer) -> None:
    browser.open(f"{viewer.url}#allocations")
    browser.click("th", "Size")
    assert browser.all("tbody tr")[0].text.startswith("3.00 MiB")
    browser.find("input[name=least]").send_keys("1G", Keys.ENTER)
    browser.find(".empty", "No allocation matches")

    browser.click("nav a", "Address map")
    browser.find(".legend", "3.01 MiB")
    assert "100.0%" in browser.tooltip(".map div:last-child > .region", 300, 4)
    browser.click("button", "End")
    browser.find(".legend b", "13.7 KiB in 20 blocks")
    browser.point(".region", 4, 4).click().perform()
    browser.find("tr", "lose_block")


def test_the_address_map_lets_go_of_old_canvases(browser: Browser, viewer: Viewer) -> None:
    browser.open(f"{viewer.url}#map")
    browser.driver.execute_script("""window.watched = new Set();
        window.ResizeObserver = class extends ResizeObserver {
            observe(element) { watched.add(this); super.observe(element); }
            disconnect() { watched.delete(this); super.disconnect(); }
        };""")
    for time, live in [("End", "13.7 KiB"), ("Peak", "3.01 MiB")] * 2:
        browser.click("button", time)
        browser.find(".legend b", live)
    assert browser.driver.execute_script("return watched.size") == len(browser.all(".region"))


def test_a_link_is_followed_while_the_url_is_being_updated(browser: Browser, viewer: Viewer) -> None:
    browser.open(f"{viewer.url}#map")
    # Like a click, the task goes ahead of the timer that has come due.
    browser.driver.execute_script("""document.querySelector('[type=range]').oninput();
        for (const due = performance.now() + 300; performance.now() < due;);
        scheduler.postTask(() => (location.hash = '#zones'), {priority: 'user-blocking'});""")
    browser.settle()
    assert browser.all(".view.zones")


def test_the_sql_console(browser: Browser, viewer: Viewer) -> None:
    def run(sql: str) -> None:
        browser.find("textarea").clear()
        browser.find("textarea").send_keys(sql, Keys.CONTROL, Keys.ENTER)

    browser.open(f"{viewer.url}#sql")
    browser.find(".results td", HOSTILE)
    run("SELECT nope")
    browser.find(".error", "no such column")
    run("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n")
    browser.click("button", "Cancel")
    browser.find("[role=status]", "Cancelled")
    run("SELECT count(*) AS blocks FROM allocations WHERE size = 700")
    browser.click("button", "Download CSV")
    assert browser.downloaded("query.csv").split() == ["blocks", "20"]
    browser.click("summary", "frames")
    browser.click("details[open] button")
    browser.find("[role=status]", "20 rows")
    browser.click(".cookbook button")
    assert "FROM" in browser.find("textarea").get_property("value") and not browser.all(".error")


def test_light_and_dark(browser: Browser, viewer: Viewer) -> None:
    browser.open(viewer.url)
    before = browser.find("body").value_of_css_property("background-color")
    browser.click("header button")
    browser.open(viewer.url)
    assert browser.find("body").value_of_css_property("background-color") != before


def test_a_program_without_zones(browser: Browser, memprof: Memprof) -> None:
    capture = memprof.record(["sqlite3", ":memory:", "SELECT length(randomblob(100000))"])
    with viewing(memprof, capture.path) as viewer:
        browser.open(viewer.url)
        for tab, text in [("Timeline", "No zones"), ("Flame graph", "Click a box"), ("Functions", "Callers"),
                          ("Zones", "has no zones"), ("Allocations", "1 to "), ("Address map", "in use")]:
            browser.click("nav a", tab)
            browser.find("main", text)
            assert not browser.all(".error")
    browser.click("nav a", "Overview")
    browser.find(".error", "does not answer")


def test_following_a_running_program(browser: Browser, memprof: Memprof, build: Builder) -> None:
    capture = memprof.new_capture()
    with started([build("viewer_scene.c", "-pthread"), "twice"], memprof.preload(capture.path)) as program:
        assert program.stdin and program.stdout and program.stdout.readline()
        with viewing(memprof, capture.path) as viewer:
            browser.open(f"{viewer.url}#timeline")
            browser.find(".state", "running")
            bar_x = browser.find(".frame-strip").size["width"] * 32.5 / 60
            assert browser.tooltip(".frame-strip", bar_x, 40) == ""
            program.stdin.write("\n")
            program.stdin.flush()
            wait_until(lambda: "Frame 32" in browser.tooltip(".frame-strip", bar_x, 40))
            browser.click("nav a", "Overview")
            browser.find(".card", "of unknown kind")
            program.communicate("\n")
            browser.find(".state", "complete")
            browser.find(".card", "40 blocks")
    wait_until(lambda: [path.name for path in capture.path.parent.iterdir()] == [capture.path.name])


@pytest.fixture(scope="module")
def game(memprof: Memprof, build: Builder) -> Capture:
    return memprof.run([build("arena_game.c")], "--free-stacks")


def check_tracked_blocks_can_be_left_out(browser: Browser) -> None:
    assert "tracked: 1.25 KiB" in browser.find(".card", "Allocated").text
    assert "1.05 KiB" in browser.find(".card", "Unfreed").text
    browser.find("tr", "arena (tracked)")
    browser.click("tr", "descend")
    assert "75.0%" in browser.find(".path", "load_level").text
    browser.click("header label", "Tracked blocks")
    wait_until(lambda: "untracked" in browser.driver.current_url and browser.all(".card"))
    assert "tracked" not in browser.find("main").text
    browser.click("nav a", "Flame graph")
    browser.click("button", "Unfreed")
    browser.find(".flame .buttons", "1.05 KiB")


def test_tracked_blocks_and_whole_stacks(browser: Browser, memprof: Memprof, game: Capture) -> None:
    with viewing(memprof, game.path) as viewer:
        browser.open(viewer.url)
        check_tracked_blocks_can_be_left_out(browser)
        browser.open(f"{viewer.url}#allocations?least=30000")
        browser.click("td", "descend")
        browser.find(".stack", "load_level")
        assert "in zone unloading in frame 2\nunload" in browser.find(".freeing").text


def test_memory_outside_the_heap(browser: Browser, memprof: Memprof, build: Builder) -> None:
    with viewing(memprof, memprof.record([build("arena_game.c"), "mapping"]).path) as viewer:
        browser.open(viewer.url)
        browser.find(".notice", "is not counted")
        assert "unknown" in browser.find(".card", "Lost").text
        assert browser.find("section:has(dl)", "Resident memory").text.count("40.0 MiB") == 1


def test_choosing_several_pools(browser: Browser, memprof: Memprof, game: Capture) -> None:
    with viewing(memprof, game.path) as viewer:
        browser.open(f"{viewer.url}#flame?metric=total&pool=scratch")
        browser.find("select[name=or]").send_keys("a")
        browser.find(".flame .buttons", "1.64 KiB")
        browser.click(".chip", "scratch")
        browser.find(".flame .buttons", "1.25 KiB")


def test_untracked_in_a_report(browser: Browser, memprof: Memprof, game: Capture, tmp_path: Path) -> None:
    report = tmp_path / "report.html"
    memprof.command("export", game.path, "--format", "html", "-o", report)
    browser.open(report.as_uri())
    check_tracked_blocks_can_be_left_out(browser)
    memprof.command("export", game.path, "--format", "html", "--untracked", "-o", report)
    browser.open(report.as_uri())
    browser.find("header", "Without tracked blocks")
    assert "carve" not in report.read_text()


def test_a_deep_flame_graph_scrolls(browser: Browser, memprof: Memprof, game: Capture) -> None:
    with viewing(memprof, game.path) as viewer:
        browser.open(f"{viewer.url}#flame?metric=total")
        browser.driver.execute_script("arguments[0].style.maxHeight = '88px'", browser.find(".scroller"))
        browser.settle()
        assert "main" in browser.tooltip(".flame-graph", 300, 33)
        browser.wheel(".flame-graph", 1000)
        wait_until(lambda: "descend" in browser.tooltip(".flame-graph", 300, 33))


def test_the_html_export(browser: Browser, memprof: Memprof, scene: Capture, tmp_path: Path) -> None:
    report = tmp_path / "report.html"
    memprof.command("export", scene.path, "--format", "html", "-o", report)
    browser.open(report.as_uri())
    assert "3.00 MiB" in browser.find("tr", HOSTILE).text
    browser.click("tr:has(.kind)", "lose_block")
    browser.find(".stack", "simulate")
    browser.click("nav a", "Flame graph")
    browser.click("label", "Innermost first")
    browser.click("button", "Live")
    assert "lose_block" in browser.tooltip(".flame-graph", 300, 33)
    assert "no filter" in memprof.command("export", scene.path, "--format", "html", "--pool", "heap", "-o",
                                          tmp_path / "part.html", status=2).stderr


def test_windows_are_typed_as_for_commands(browser: Browser, viewer: Viewer, scene: Capture) -> None:
    start, end = slow_frame(scene)
    browser.open(viewer.url + "#functions?metric=total&from=frame:12")
    wait_until(lambda: browser.argument("from") == str(start))
    browser.find("input[name=to]").send_keys("25:00", Keys.ENTER)
    assert "is not a time" in wait_until(lambda: browser.find("input[name=to]").get_property(
        "validationMessage"))
    browser.find("input[name=to]").send_keys(Keys.BACKSPACE * 5, "frame:12", Keys.ENTER)
    wait_until(lambda: (browser.argument("from"), browser.argument("to")) == (str(start), str(end)))

    browser.open(viewer.url + "#timeline")
    browser.find("input[name=from]").send_keys("-2ms", Keys.ENTER)
    duration_ns = scene.value("SELECT duration_ns FROM capture")
    assert shown_range(browser) == pytest.approx((duration_ns - 2_000_000, duration_ns), abs=200_000)


def test_folded_processes_are_counted(browser: Browser, memprof: Memprof) -> None:
    capture = memprof.record(["sqlite3", ":memory:", "SELECT 1"])
    with closing(sqlite3.connect(capture.path)) as db, db:
        db.execute("UPDATE processes SET folded_count = 1500, pid = NULL")
    with viewing(memprof, capture.path) as viewer:
        browser.open(viewer.url)
        browser.find("h2", "1,500 processes")
