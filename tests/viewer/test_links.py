"""A click leads to the number that was clicked, and a table's first rows are those of the whole."""
from pathlib import Path

import pytest
from selenium.webdriver.common.keys import Keys

from support import Builder, Capture, Memprof, wait_until
from support.browser import Browser
from support.viewer import Viewer, viewing


@pytest.fixture(scope="module")
def program(build: Builder) -> Path:
    return build("viewer/lookalikes.cpp", "-pthread")


def zone_row(path: str) -> str:
    return f"tr:has([title='{path}'])"


def flame_total(browser: Browser) -> str:
    return browser.find(".flame .buttons .dim").text.partition(",")[0]


def test_a_zones_longest_call(browser: Browser, viewer: Viewer, capture: Capture) -> None:
    def check(condition: str) -> None:
        longest = capture.value(f"SELECT id FROM zones WHERE name = 'physics' AND {condition} "
                                "ORDER BY end_ns - start_ns DESC LIMIT 1")
        wait_until(lambda: browser.argument("selected") == f"zone:{longest}")
        assert browser.find(".details h1").text == "physics"

    end_ns = capture.value("SELECT min(start_ns) + 1 FROM zones WHERE name = 'physics'")
    for query, row, condition in [("", "", "1"), (f"to={end_ns}", "", f"start_ns < {end_ns}"),
                                  ("threads=1&search=physics", "first", "thread_name = 'first'")]:
        browser.open(f"{viewer.url}#zones?{query}")
        browser.find(zone_row("step/physics"), row).find_element("link text", "longest").click()
        check(condition)
    browser.back()
    browser.find(".view.zones")

    browser.open(f"{viewer.url}#timeline?search=physics")
    browser.click("button", "Longest")
    check("1")
    browser.click("button", "6 in longer names")
    browser.find("[role=status]", "12 zones")


@pytest.mark.parametrize(("path", "total"), [("step/physics", "90 B"), ("operator*", "11 B")])
def test_a_zones_stacks(browser: Browser, viewer: Viewer, path: str, total: str) -> None:
    browser.open(f"{viewer.url}#zones")
    assert total in browser.find(zone_row(path)).text
    browser.click(f"{zone_row(path)} a", "stacks")
    assert flame_total(browser) == total


def test_a_zones_source_is_its_own_method(browser: Browser, viewer: Viewer) -> None:
    for zone in "Music", "Sound":
        browser.open(f"{viewer.url}#zones")
        browser.click(f"{zone_row(zone.lower())} a", "source")
        browser.find(".heading b", f"{zone}::update()")
        assert f'"{zone.lower()}"' in browser.find(".source-pane .selected").text


def test_zones_with_one_path(browser: Browser, viewer: Viewer) -> None:
    for total in "13 B", "14 B":
        browser.open(f"{viewer.url}#zones")
        browser.find(zone_row("a/b"), total).find_element("link text", "stacks").click()
        assert flame_total(browser) == total


def test_a_zones_stacks_keep_its_thread_and_range(browser: Browser, viewer: Viewer, capture: Capture) -> None:
    end_ns = capture.value("SELECT min(end_ns) FROM zones WHERE name = 'physics' AND thread_name = 'second'")
    browser.open(f"{viewer.url}#zones?threads=1&search=physics&to={end_ns}")
    browser.find(zone_row("step/physics"), "second").find_element("link text", "stacks").click()
    assert flame_total(browser) == "20 B"
    browser.click("label", "With the zones inside")
    assert flame_total(browser) == "220 B"


@pytest.mark.parametrize(("metric", "function", "amount"), [
    ("total", "load(char*)", "300 B"), ("total", "Matrix::operator*(int) const", "100 B"),
    ("peak", "early", "640 B"), ("leaked", "lose_large", "50.0 MiB")])
def test_a_functions_links(browser: Browser, viewer: Viewer, metric: str, function: str, amount: str) -> None:
    browser.open(f"{viewer.url}#functions?metric={metric}")
    browser.click(f".table-functions [title='{function}']")
    for link, place in [("Flame graph", ".flame .buttons"), ("Allocations", ".allocations .total"),
                        ("Source", ".source .heading")]:
        browser.find(".details .total", amount)
        browser.click(".details a", link)
        browser.find(place, amount)
        browser.back()


def test_the_source_link_selects_the_costliest_line(browser: Browser, viewer: Viewer) -> None:
    browser.open(f"{viewer.url}#functions?metric=total&function=two_lines")
    browser.click(".details a", "Source")
    assert "the costlier line" in browser.find(".source-pane .selected").text


def test_the_source_keeps_the_scope(browser: Browser, viewer: Viewer) -> None:
    browser.open(f"{viewer.url}#functions?metric=total&function=work&thread=second&zone=physics")
    browser.find(".details .total", "660 B")
    browser.click(".details a", "Source")
    browser.find(".heading", "Allocated 660 B")


def test_left_live_has_one_meaning(browser: Browser, viewer: Viewer, capture: Capture) -> None:
    ((start, end),) = capture.tuples("SELECT alloc_ns, free_ns FROM allocations WHERE size = 640")
    browser.open(f"{viewer.url}#timeline?range={start}-{end}")
    assert browser.find(".table-sites tr", "early").text.count("640 B") == 2
    browser.click(".details a", "Functions")
    browser.click("button", "Left live")
    browser.click(".table-functions [title=early]")
    browser.click(".details a", "Source")
    browser.find(".heading", "Left live 640 B")


def test_the_map_and_its_list(browser: Browser, viewer: Viewer) -> None:
    browser.open(f"{viewer.url}#map")
    size, _, blocks = browser.find(".legend b").text.removesuffix(" blocks").partition(" in ")
    browser.click("a", "List the blocks")
    browser.find(".total", f"of {blocks}, with {size}")


def test_what_holds_a_tracked_block(browser: Browser, memprof: Memprof, program: Path) -> None:
    with viewing(memprof, memprof.run([program], "--snapshot-at-exit").path) as viewer:
        browser.open(f"{viewer.url}#allocations?pool=arena")
        browser.click("tbody code")
        browser.click(".detail a", "What holds this")
        assert browser.find(".path b", "arena").text.startswith("64 B in 1 block")


def test_a_sampled_heap_has_no_map(browser: Browser, memprof: Memprof, program: Path) -> None:
    with viewing(memprof, memprof.run([program], "--sample", "4K").path) as viewer:
        browser.open(f"{viewer.url}#map")
        assert "was sampled" in browser.find(".empty").text and not browser.all(".region")
        browser.click("a", "List the sampled blocks")
        browser.find("tr", "lose_large")


def test_the_largest_leaks(browser: Browser, viewer: Viewer) -> None:
    def first_row() -> str:
        return browser.find(".table-leaks tbody tr").text

    browser.open(viewer.url)
    assert first_row().startswith("50.0 MiB") and "4 more of 19" in browser.find(".table-leaks .rest").text
    assert "lose_tiny<0>" not in browser.find(".table-leaks").text
    browser.click(".table-leaks th", "Blocks")
    browser.find(".table-leaks tbody tr:first-child", "lose_tiny<0>")
    wait_until(lambda: browser.argument("sort.leaks"))
    browser.open(browser.driver.current_url)
    assert "lose_tiny<0>" in first_row()
    browser.click(".table-leaks button", "Show more")
    wait_until(lambda: len(browser.all(".table-leaks tbody tr")) == 19)


def test_headings_sort_all_allocations(browser: Browser, viewer: Viewer, capture: Capture) -> None:
    browser.open(f"{viewer.url}#allocations")
    browser.find(".total", f"of {capture.value('SELECT count(*) FROM allocations')},")
    for heading, size in [("Size", "50.0 MiB"), ("Size", "1 B"), ("Allocated at", "50.0 MiB")]:
        browser.click("th", heading)
        assert browser.find("tbody tr").text.startswith(size)


def test_callers_and_callees_add_up(browser: Browser, viewer: Viewer) -> None:
    def rows(name: str) -> list[list[str]]:
        return [row.text.split()[:3] for row in browser.all(f".table-{name} tbody tr")]

    browser.open(f"{viewer.url}#functions?metric=count")
    browser.click(".table-functions [title=ping]")
    browser.find(".details .total", "Count: 4")
    assert rows("callers") == [["4", "0", "main"], ["0", "3", "pong"]]
    assert rows("callees") == [["4", "0", "none:"], ["0", "3", "pong"]]
    browser.click(".table-callers [title=main]")
    browser.find(".table-callers", "the stack begins here")
    browser.back()
    browser.find(".details h1", "ping")


def test_cut_stacks_have_a_row(browser: Browser, memprof: Memprof, program: Path) -> None:
    with viewing(memprof, memprof.run([program], "--no-callers", "--depth", "1").path) as viewer:
        browser.open(f"{viewer.url}#functions?metric=count&function=ping")
        assert browser.find(".table-callers tbody").text == "4 [callers not recorded]"


def test_sorting_and_searching_zones(browser: Browser, viewer: Viewer) -> None:
    browser.open(f"{viewer.url}#zones")
    browser.click("th", "Allocated")
    assert "Überblick" in browser.find("tbody tr").text
    browser.click("label", "By thread")
    browser.find("input[type=search]").send_keys("collide")
    assert {row.text.split()[1] for row in browser.all("tbody tr")} == {"first", "second"}

    browser.open(f"{viewer.url}#timeline")
    browser.actions().send_keys("/", "überblick", Keys.ENTER).perform()
    browser.find(".details h1", "Überblick")


def test_a_death_by_signal_shows_on_every_view(browser: Browser, memprof: Memprof, program: Path) -> None:
    with viewing(memprof, memprof.record([program, "crash"], status=-11).path) as viewer:
        browser.resize(960)
        browser.open(viewer.url)
        for tab in browser.all("nav a"):
            tab.click()  # which fails if something covers it
            browser.settle()
            browser.find(".notices", "died of signal 11")
            assert not browser.all(".error")


def test_the_console_holds_a_query_that_did_not_end(browser: Browser, viewer: Viewer) -> None:
    browser.open(f"{viewer.url}#sql")
    browser.find("textarea").clear()
    browser.find("textarea").send_keys(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n")
    browser.click("button", "Run")
    browser.click("nav a", "Zones")
    browser.click("nav a", "SQL")
    browser.find("[role=status]", "Not run")


def test_a_csv_that_fails_half_way(browser: Browser, viewer: Viewer) -> None:
    browser.open(f"{viewer.url}#sql")
    browser.find("textarea").clear()
    browser.find("textarea").send_keys("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
                                       "SELECT json(iif(i < 50000, i, 'x')) FROM n")
    browser.click("button", "Download CSV")
    assert "malformed JSON" in browser.find(".error", "nothing was saved").text
    assert not list(browser.downloads.iterdir())
