"""The flame graph in Chromium, and the trace in the importer of Chromium's DevTools."""
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pytest
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from support import Builder, Capture, Memprof, Row, run
from support.browser import Browser, open_browser

HOSTILE_FUNCTION = "</text>]]><script>window.taken = true</script>&amp;\""
HOSTILE_ZONE = "</text>]]><script>\"a\\b\"\n\ufffd;"
IMPORT_TRACE = """
const [events, done] = arguments;
import('./models/trace/trace.js').then(async (Trace) => {
  const model = Trace.TraceModel.Model.createWithAllHandlers();
  await model.parse(events);
  const path = (node) => (node.parent ? `${path(node.parent)}/` : '') + node.entry.name;
  done(Trace.Handlers.Threads.threadsInTrace(model.parsedTrace().data).flatMap((thread) =>
    thread.entries.map((entry) => [entry.cat, thread.name, path(thread.entryToNode.get(entry))])
  ));
}).catch((error) => done(error.stack));
"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Browser]:
    with open_browser(tmp_path_factory.mktemp("browser")) as opened:
        yield opened


@pytest.fixture(scope="module")
def scene(memprof: Memprof, build: Builder) -> Capture:
    return memprof.record([build("budget_scene.c", "-pthread")], {"MEMPROF_DEPTH": "16"})


def open_graph(browser: Browser, capture: Capture, *options: str) -> None:
    graph = capture.path.with_name("graph.svg")
    capture.memprof.command("export", capture.path, "-o", graph, *options)
    browser.driver.get(graph.as_uri())
    assert browser.script_errors() == []


def share(browser: Browser, function: str) -> float:
    """How much of the window's width a function's box takes."""
    label = f"//*[@class][*[local-name() = 'text'] = '{function}']/*[local-name() = 'rect']"
    script = "return arguments[0].getBoundingClientRect().width / innerWidth"
    return float(browser.driver.execute_script(script, browser.driver.find_element(By.XPATH, label)))


def test_zoom(browser: Browser, scene: Capture) -> None:
    open_graph(browser, scene, "--by", "count")
    whole = pytest.approx(20 / scene.value("SELECT sum(total_count) FROM sites"), abs=0.01)
    assert share(browser, "churn_here") == whole and share(browser, "decode_image") > 0
    browser.find(".box text", "churn_here").click()
    assert share(browser, "churn_here") == share(browser, "main") == pytest.approx(1, abs=0.01)
    assert share(browser, "decode_image") == share(browser, "spawn_particles") == 0
    assert browser.find("#details").text.startswith("churn_here (20 allocations")
    browser.actions().send_keys(Keys.ESCAPE).perform()
    assert share(browser, "churn_here") == whole


def test_search_counts_nested_matches_once(browser: Browser, scene: Capture) -> None:
    open_graph(browser, scene, "--by", "count", "--zone", "update")
    browser.actions().click(browser.find("#search")).send_keys("PARTICLES").perform()
    assert [box.text for box in browser.all(".match text")] == ["spawn_particles"]
    assert browser.find("#details").text == f"Matched: {100 * 18 / 38:.2f}%"
    browser.actions().send_keys(Keys.BACKSPACE * 9, "a").perform()
    assert browser.find("#details").text == "Matched: 100.00%"


def test_hostile_names_stay_text(browser: Browser, memprof: Memprof, scene: Capture, tmp_path: Path) -> None:
    hostile = Capture(memprof, Path(shutil.copy(scene.path, tmp_path)))
    run(["sqlite3", hostile.path, f"UPDATE names SET name = '{HOSTILE_FUNCTION}' || x'01ff';"
                                  f"UPDATE capture_info SET command = '{HOSTILE_FUNCTION}'"])
    open_graph(browser, hostile)
    assert browser.find(".box text", HOSTILE_FUNCTION + r"\x01\xff")
    assert browser.find("#title", HOSTILE_FUNCTION)
    assert len(browser.all("script")) == 1 and not browser.driver.execute_script("return window.taken")


def test_a_huge_graph_keeps_its_widest_boxes(memprof: Memprof, scene: Capture, tmp_path: Path) -> None:
    huge = Path(shutil.copy(scene.path, tmp_path))
    numbers = "FROM generate_series(10001, 40000)"
    run(["sqlite3", huge], input=f"""
        INSERT INTO names SELECT value, 'f' || value {numbers};
        INSERT INTO location_rows (id, function_id) SELECT value, value {numbers};
        INSERT INTO stack_rows (id, locations) SELECT value, json_array(value) {numbers};
        INSERT INTO site_totals (id, pool_id, stack_id) SELECT value, 1, value {numbers};
        INSERT INTO account_rows (site_id, total_bytes) SELECT value, value {numbers};""")
    graph = ElementTree.fromstring(memprof.command("export", huge, "--format", "flamegraph").stdout)
    texts = [element.text or "" for element in graph.findall(".//{*}text")]
    assert len(graph.findall(".//{*}title")) <= 20000 and "f40000" in texts and "f10001" not in texts
    assert any("have no box" in text for text in texts)


def trace(capture: Capture, *options: str) -> list[Row]:
    exported: dict[str, Any] = json.loads(
        capture.memprof.command("export", capture.path, "--format", "chrome", *options).stdout)
    return list(exported["traceEvents"])


def test_devtools_rebuilds_the_zone_tree(browser: Browser, scene: Capture) -> None:
    browser.driver.get("devtools://devtools/bundled/trace_app.html")
    entries = browser.driver.execute_async_script(IMPORT_TRACE, trace(scene))
    assert isinstance(entries, list), entries
    assert sorted(path for kind, _, path in entries
                  if kind == "zone") == sorted(scene.column("SELECT path FROM zones"))
    assert ["message", "loader", f"{HOSTILE_ZONE}/{HOSTILE_ZONE}"] in entries
    assert entries.count(["frame", "Frames", "frame"]) == 10
    # The two passes overlap, so they can only be shown on different tracks.
    assert [entries.count(["gpu", "GPU: queue", name]) for name in ("shadow", "light")] == [10, 10]


def test_touching_slices_do_not_overlap_as_doubles(memprof: Memprof, scene: Capture, tmp_path: Path) -> None:
    long_run = Capture(memprof, Path(shutil.copy(scene.path, tmp_path)))
    run(["sqlite3", long_run.path], input="""
        INSERT INTO all_frames SELECT '', 1, value, value * 16666672, 16666672, 0, 0
        FROM generate_series(200000, 201000)""")
    frames = [event for event in trace(long_run) if event["cat"] == "frame"]
    assert len(frames) == 1011
    assert all(one["ts"] + one["dur"] <= other["ts"] for one, other in zip(frames, frames[1:]))


@pytest.mark.parametrize("category, table", [("zone", "zones"), ("gpu", "gpu_zones"), ("frame", "frames")])
def test_trace_times_are_exact(scene: Capture, category: str, table: str) -> None:
    times = [(round(event["ts"] * 1000), round(event["dur"] * 1000)) for event in trace(scene)
             if event["cat"] == category]
    assert sorted(times) == scene.tuples(f"SELECT start_ns, duration_ns FROM {table} ORDER BY 1, 2") != []


def test_trace_counters_and_arguments(scene: Capture) -> None:
    def arguments(name: str, key: str) -> list[Any]:
        return [
            event["args"][key] for event in events if event["name"] == name and key in event.get("args", {})
        ]

    events = trace(scene)
    assert arguments("speed", "value") == [frame / 2 for frame in range(1, 10)]
    assert arguments("update", "value") == list(range(10))
    assert arguments("particles", "alloc_count") == [1] * 6 + [9] + [1] * 3
    assert max(arguments("image", "peak_bytes")) == (1 << 20) + 3000


def test_trace_filters(scene: Capture) -> None:
    def names(category: str, *options: str) -> list[str]:
        return [event["name"] for event in trace(scene, *options) if event["cat"] == category]

    assert names("zone", "--thread", "loader") == [HOSTILE_ZONE]
    assert names("zone", "--zone", "particles", "--frames", "2-4") == ["particles"] * 3
    assert names("frame", "--frames", "2-4") == ["frame"] * 3
    assert len(names("gpu", "--zone", "draw")) == 20 and names("gpu", "--zone", "particles") == []
    assert set(names("counter", "--pool", "image")) == {"image", "speed"}


def test_devtools_nests_the_zones_of_fibers(browser: Browser, memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("fibers/random_jobs.c", "-pthread"), "both", 1, 3000])
    browser.driver.get("devtools://devtools/bundled/trace_app.html")
    entries = browser.driver.execute_async_script(IMPORT_TRACE, trace(capture))
    assert sorted((track, path) for kind, track, path in entries if kind == "zone") == sorted(capture.tuples(
        "SELECT coalesce('Fiber: ' || fiber, thread_name), path FROM zones"))
    assert all("/" in path for kind, _, path in entries if kind == "suspension")
