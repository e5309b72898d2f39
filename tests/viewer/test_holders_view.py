"""Snapshots in the viewer."""
from urllib.parse import urlsplit

import pytest

from support import Builder, Capture, Memprof, started, wait_until
from support.browser import Browser
from support.viewer import Viewer, viewing

AUDIT = "tr:has([title='g_server.audit'])"
SNAPSHOTS_Y = 379  # below the memory track


@pytest.fixture(scope="module")
def capture(memprof: Memprof, build: Builder) -> Capture:
    return memprof.record([build("holders/audit_server.cpp")])


def audit_amounts(capture: Capture) -> list[list[int]]:
    """The bytes and blocks that the program itself counts at each snapshot."""
    return [[int(word) for word in line.split()] for line in capture.result.stdout.splitlines()]


def titles(browser: Browser, row: str) -> list[int]:
    browser.find(f"{row} td.number")
    return [int(cell.get_attribute("title")) for cell in browser.all(f"{row} td.number")]


def test_the_tree_and_its_sites(browser: Browser, viewer: Viewer, capture: Capture) -> None:
    _, late = audit_amounts(capture)
    browser.open(viewer.url)
    browser.click("nav a", "Holders")
    assert titles(browser, AUDIT) == late
    browser.click(f"{AUDIT} .holder")
    browser.find(".details h1", "g_server.audit")
    sites = titles(browser, ".table-sites")
    assert [sum(sites[0::2]), sum(sites[1::2])] == late
    browser.click("button", "Find the paths")
    browser.find(".path b", "g_server.audit[]")


def test_comparing_two_snapshots(browser: Browser, viewer: Viewer, capture: Capture) -> None:
    early, late = audit_amounts(capture)
    browser.open(f"{viewer.url}#holders")
    browser.choose("Compared with", "early")
    assert titles(browser, AUDIT) == [late[0] - early[0], late[1] - early[1], late[0]]
    browser.click(f"{AUDIT} .holder")
    assert sum(titles(browser, ".table-sites")[0::3]) == late[0] - early[0]
    browser.choose("Snapshot", "early")
    assert titles(browser, AUDIT) == early


def test_the_treemap(browser: Browser, viewer: Viewer) -> None:
    browser.open(f"{viewer.url}#holders")
    browser.click("button", "Treemap")
    path, _, retained, *_ = browser.tooltip(".treemap", 200, 300).split("\n")
    assert path.startswith("g_server.audit")
    # On a busy machine, two clicks can come too far apart.
    wait_until(lambda: browser.argument("root") or browser.actions().double_click().perform())
    browser.find(".heading button", "All")
    assert browser.find(".heading .total").text == retained and browser.find(".details h1").text == path


def test_a_type_leads_to_its_holders(browser: Browser, viewer: Viewer) -> None:
    browser.open(f"{viewer.url}#holders")
    browser.click("button", "Types")
    for row in range(len(browser.all("tbody tr"))):
        cells = browser.all(f"tbody tr:nth-child({row + 1}) td")
        amount = f"{cells[0].text} in {cells[1].text} block"
        cells[0].click()
        browser.find(".heading .total", amount)
        browser.back()


def test_what_holds_a_site_or_a_block(browser: Browser, viewer: Viewer, capture: Capture) -> None:
    browser.open(viewer.url)
    browser.click(".table-peak tbody tr")
    browser.click(".detail a", "What holds this")
    browser.find(".path b", "g_server.audit[]")
    blocks = capture.value("SELECT sum(blocks) FROM holder_sites WHERE snapshot = 'late' "
                           f"AND stack_id = {browser.argument('site').partition(':')[0]}")
    browser.find(".heading .total", f"in {blocks} blocks")

    # Only the earlier snapshot has this block.
    early_ns, late_ns = capture.column("SELECT time_ns FROM snapshots ORDER BY 1 LIMIT 2")
    (block,) = capture.query(f"SELECT * FROM allocations WHERE size = 4096 AND alloc_ns < {early_ns} "
                             f"AND free_ns BETWEEN {early_ns} AND {late_ns} LIMIT 1")
    browser.open(f"{viewer.url}#allocations?from={block['alloc_ns']}")
    browser.click("tbody code", hex(block["address"]))
    browser.click(".detail a", "What holds this")
    assert hex(block["address"]) in browser.find(".path", "g_server.").text
    assert browser.find("select[name=Snapshot]").get_property("selectedIndex") == 0


def test_snapshots_on_the_timeline(browser: Browser, viewer: Viewer, capture: Capture) -> None:
    ((snapshot, time),) = capture.tuples("SELECT id, time_ns FROM snapshots WHERE snapshot = 'early'")
    browser.open(f"{viewer.url}#timeline?view={time - 1000}-{time + 1000}")
    middle = browser.find(".tracks").size["width"] / 2
    assert "Snapshot early" in browser.tooltip(".tracks", middle, SNAPSHOTS_Y)
    browser.actions().click().perform()
    browser.find(AUDIT)
    assert browser.argument("snapshot") == str(snapshot)
    assert "Take snapshot" not in browser.find(".toolbar").text


def test_taking_a_snapshot(browser: Browser, memprof: Memprof, build: Builder) -> None:
    capture = memprof.new_capture()
    with started([build("freeze/server.cpp", "-pthread"), "0"], memprof.preload(capture.path)) as program:
        assert program.stdout and program.stdout.readline()
        with viewing(memprof, capture.path) as viewer:
            action, origin = f"{viewer.root}action/snapshot", f"http://{urlsplit(viewer.url).netloc}"
            own = {"Origin": origin, "X-Memprof-Action": "1"}
            for path, method, headers, status in [
                    (action, "GET", own, 405), (action, "OPTIONS", own, 405),
                    ("/action/snapshot", "POST", own, 405), (action, "POST", {"Origin": origin}, 403),
                    (action, "POST", {"X-Memprof-Action": "1"}, 403),
                    (action, "POST", {**own, "Origin": "http://127.0.0.1:1"}, 403)]:
                assert viewer.fetch(path, method, headers)[0] == status
            assert viewer.ask("snapshots") == []

            browser.open(f"{viewer.url}#holders")
            browser.find(".empty", "There is no snapshot")
            browser.click("button", "Take snapshot")
            browser.find("tr:has(.holder.lost)", "2.28 KiB")
            browser.click("nav a", "Timeline")
            browser.click("button", "Take snapshot")
            browser.click("[role=status] a", "Holders of snapshot-2")
            browser.click("nav a", "Overview")
            browser.find("section p", "From snapshot 'snapshot-2'")
            browser.find(".card", "7 blocks")

            browser.click(".table-pools th", "Allocations")
            heading = browser.find(".table-pools th[aria-sort]")
            wait_until(lambda: browser.find(".table-pools th[aria-sort]") != heading)
            program.communicate("")
            capture.finished()
            assert viewer.fetch(action, "POST", own)[0] == 400
