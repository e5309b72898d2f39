"""The viewer gives the figures and stacks that the commands give, under the same rules."""
import json
from collections.abc import Iterator

import pytest

from support import Builder, Capture, Memprof, Row
from support.viewer import Viewer, viewing


@pytest.fixture(scope="module")
def game(memprof: Memprof, build: Builder) -> Capture:
    return memprof.run([build("arena_game.c")], "--free-stacks")


@pytest.fixture(scope="module")
def viewer(memprof: Memprof, game: Capture) -> Iterator[Viewer]:
    with viewing(memprof, game.path) as served:
        yield served


def functions(stack: Row) -> list[str]:
    return [step["function"] for step in stack["steps"]]


def flame_total(viewer: Viewer, query: str) -> int:
    status, text = viewer.fetch(f"{viewer.root}api/flame?metric=total&{query}")
    assert status == 200, text
    return int(json.loads(text)["nodes"][0][2])


@pytest.mark.parametrize("untracked", [0, 1])
def test_the_overview_agrees_with_the_commands(memprof: Memprof, game: Capture, viewer: Viewer,
                                               untracked: int) -> None:
    options = ["--untracked"] * untracked
    overview = viewer.ask("overview", untracked=untracked)
    (report,) = memprof.rows("report", game.path, *options)
    for name in ("peak_bytes", "peak_ns", "total_bytes", "total_count"):
        assert overview["heap"][name] == report[name]
    assert overview["heap"]["unfreed_bytes"] - overview["heap"]["live_bytes"] == 2 * 500
    assert overview["tracked"]["total_bytes"] == (0 if untracked else 20 * 64)
    assert overview["resident"] is None and overview["blind_spot"] is None
    columns = ("pool", "live_bytes", "peak_bytes", "total_bytes", "total_count")
    assert [[pool[name] for name in columns] for pool in overview["pools"]] == [
        [pool[name] for name in columns] for pool in memprof.rows("pools", game.path, *options)]
    for pools in overview["pools"], viewer.ask("status", untracked=untracked)["pools"]:
        assert [pool["pool"] for pool in pools if pool["tracked"]] == ["arena"] * (not untracked)


def test_a_repeated_filter_is_a_union(viewer: Viewer) -> None:
    assert flame_total(viewer, "pool=arena&pool=scratch") == 20 * 64 + 400
    assert flame_total(viewer, "pool=arena&pool=scratch&untracked=1") == 400
    assert flame_total(viewer, "through=load_level&through=load_music") == 40000
    assert flame_total(viewer, "process=2&process=3") == 2 * 500
    assert viewer.fetch(f"{viewer.root}api/flame?metric=total&metric=count")[0] == 400


def test_a_sites_callers(viewer: Viewer) -> None:
    site = viewer.ask("overview")["peak_sites"]["rows"][0]
    asked = viewer.ask("site_stack", metric="total", pool_id=site["pool_id"], stack_id=site["stack_id"])
    for stack in site["stack"], asked:
        assert set(functions(stack)) == {"descend"}
        assert [(path["value"], functions(path)) for path in stack["paths"]] == [
            (30000, ["load_level", "main"]), (10000, ["load_music", "main"])]
    assert viewer.ask("flame_matches", metric="total", search="LOAD_") == 40000


def test_who_allocated_and_who_freed_a_block(viewer: Viewer) -> None:
    (block,) = viewer.ask("allocations", least=30000)
    stack = viewer.ask("whole_stack", callers_id=block["callers_id"], stack_id=block["stack_id"])
    assert functions(stack) == ["descend"] * 9 + ["load_level", "main"] and not stack["cut"]
    assert (block["free_zone"], block["free_frame"]) == ("unloading", 2)
    assert functions(viewer.ask("whole_stack", callers_id=block["free_callers_id"])) == ["unload", "main"]


def test_a_tracked_block_inside_a_lost_one(memprof: Memprof, build: Builder) -> None:
    with viewing(memprof, memprof.record([build("arena_game.c"), "lost_arena"]).path) as served:
        leaks = served.ask("overview")["leaks"]
        assert [leaks["kinds"][kind]["bytes"] for kind in ("lost", "contained")] == [4096, 1000]
        assert [(site["kind"], site["tracked"]) for site in leaks["sites"]["rows"][:2]] == [
            ("lost", False), ("contained", True)]
        assert functions(leaks["sites"]["rows"][0]["stack"])[-2:] == ["lose_arena", "main"]
        assert served.ask("flame", metric="leaked")["nodes"][0][2] == 4096


def test_the_programs_own_suppressions(memprof: Memprof, build: Builder) -> None:
    capture = memprof.run([build("arena_game.c", "-DSUPPRESSED", "-rdynamic"), "lost_arena"])
    assert "0 B lost" in capture.result.stderr and "suppressed by the program" in capture.result.stderr
    with viewing(memprof, capture.path) as served:
        leaks = served.ask("overview")["leaks"]
        assert leaks["kinds"]["lost"]["bytes"] == 0 and "KiB" in leaks["suppressed"]
        assert "lost" not in {site["kind"] for site in leaks["sites"]["rows"]}


def test_cut_stacks_are_noticed(memprof: Memprof, build: Builder, viewer: Viewer) -> None:
    assert viewer.ask("flame", metric="total")["notice"] is None
    with viewing(memprof, memprof.run([build("arena_game.c")], "--no-callers").path) as shallow:
        for question in ("flame", "functions"):
            assert "--no-callers" in shallow.ask(question, metric="total")["notice"]
        (block,) = shallow.ask("allocations", least=30000)
        assert shallow.ask("whole_stack", callers_id=block["callers_id"], stack_id=block["stack_id"])["cut"]


def test_a_pool_with_both_kinds_of_block(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("mixed_pool.c")])
    end_ns = capture.value("SELECT duration_ns FROM capture")
    with viewing(memprof, capture.path) as served:
        for untracked, size in (0, 5300), (1, 5000):
            for question in "memory", "exact_memory":
                pools = served.ask(question, from_=0, to=end_ns, pixels=100, untracked=untracked)["pools"]
                (points,) = [pool["points"] for pool in pools if pool["pool"] == "sound"]
                assert max(high for *_, high in points) == size, question
            pools = served.ask("status", untracked=untracked)["pools"]
            labels = {pool["pool"]: pool["tracked"] for pool in pools}
            assert labels["sound"] == (None if untracked else "some")
            for start_ns in 0, 1:
                listing = served.ask("annotation", function="load_sounds", from_=start_ns,
                                     untracked=untracked)
                assert listing["cost"]["total"]["alloc_bytes"] == size
    lines = memprof.rows("annotate", capture.path, "load_sounds", "--untracked")
    assert sum(line["alloc_bytes"] for line in lines) == 5000
