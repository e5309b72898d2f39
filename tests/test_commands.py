"""The commands that explain a capture, on a program whose answers are known."""
import signal
from pathlib import Path

import pytest

from support import Argument, Builder, Capture, Memprof, Row


@pytest.fixture(scope="module")
def game(memprof: Memprof, build: Builder) -> Capture:
    return memprof.record([build("answers.c", "-pthread", "-fno-optimize-sibling-calls")])


def rows(capture: Capture, command: str, *options: Argument) -> list[Row]:
    return capture.memprof.rows(command, capture.path, *options)


def text(capture: Capture, command: str, *options: Argument) -> str:
    return capture.memprof.command(command, capture.path, *options).stdout


def pick(found: list[Row], *columns: str) -> list[tuple[object, ...]]:
    return [tuple(row[column] for column in columns) for row in found]


def test_pools(game: Capture) -> None:
    assert rows(game, "pools", "--pool", "vertex") == [
        {"pool": "vertex", "live_bytes": 5120, "live_count": 20, "peak_bytes": 5120, "total_bytes": 5120,
         "total_count": 20, "unfreed_bytes": 5120, "unfreed_count": 20, "tracked": 0}]
    assert pick(rows(game, "pools", "--frames", "9-10"), "pool", "total_bytes", "live_bytes") == [
        ("image", 1500000, 0), ("heap", 4 * 64 + 48, 0), ("vertex", 512, 512)]
    assert "1.43 MiB" in text(game, "pools")


def test_leaks_lead_with_what_is_lost(game: Capture) -> None:
    assert pick(rows(game, "leaks"), "kind", "function", "bytes", "blocks") == [
        ("lost", "lose_blocks", 7000, 7), ("lost", "lose_list", 100, 1), ("indirect", "lose_list", 200, 2)]
    report = text(game, "leaks")
    assert report.startswith("Lost: 6.93 KiB in 8 blocks from 2 sites")
    assert "Still reachable" in report and "keep_settings" not in report
    assert "keep_settings" in text(game, "leaks", "--all")
    assert ("keep_settings", 5000) in pick(rows(game, "leaks", "--kind", "reachable"), "function", "bytes")


def test_leaks_between_marks(game: Capture) -> None:
    assert pick(rows(game, "leaks", "--from", "loaded", "--to", "played"), "kind", "function", "blocks") == [
        ("reachable", "grow_cache", 20)]
    assert rows(game, "leaks", "--to", "loaded", "--kind", "lost,indirect") == rows(game, "leaks")


def test_a_program_without_leaks(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.record([scripted, "churn=3", "hold=2"])
    assert text(capture, "leaks").startswith("Nothing is lost.")
    assert rows(capture, "leaks") == []


def test_leaks_say_why_kinds_are_unknown(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.run([scripted, "leak=3", f"raise={signal.SIGKILL:d}"], status=-signal.SIGKILL)
    report = text(capture, "leaks")
    assert capture.value("SELECT leak_scan FROM processes") in report
    assert "leak_here" in report and "Nothing is lost" not in report


@pytest.mark.parametrize("content, left", [
    (b"leak:lose_blocks\n", {"lose_list"}),
    (b"\xef\xbb\xbf# ours\r\n\r\n  Leak : ^lose_b*s$  # known\r\nleak:unused", {"lose_list"}),
    (b"leak:^blocks\nleak:lose$\n", {"lose_blocks", "lose_list"}),
    (b"leak:programs/answers.c\n", set()),
    (b"leak:/answers$\n", set()),
    (b"leak:main\n", set()),
    (b"", {"lose_blocks", "lose_list"}),
])
def test_suppressions(game: Capture, tmp_path: Path, content: bytes, left: set[str]) -> None:
    (tmp_path / "lsan.supp").write_bytes(content)
    assert {row["function"] for row in rows(game, "leaks", "--suppressions", tmp_path / "lsan.supp")} == left


@pytest.mark.parametrize("content, cause", [
    (b"leak:a\n\nlose_list\n", "lsan.supp:3"), (b"leak:\n", "lsan.supp:1"),
    ("leak:a".encode("utf-16"), "UTF-16"),
])
def test_malformed_suppressions(game: Capture, tmp_path: Path, content: bytes, cause: str) -> None:
    (tmp_path / "lsan.supp").write_bytes(content)
    result = game.memprof.command("leaks", game.path, "--suppressions", tmp_path / "lsan.supp", status=2)
    assert cause in result.stderr and result.stdout == ""


def test_peak(game: Capture) -> None:
    assert pick(rows(game, "peak"), "function", "bytes") == [
        ("decode_image", 1000000), ("scale_image", 500000), ("lose_blocks", 7000), ("keep_settings", 5000),
        ("grow_cache", 2560), ("lose_list", 300)]
    report = text(game, "peak")
    assert "1,514,860 bytes" in report and "in frame 10, in zone frame/update/physics" in report
    moments = pick(rows(game, "peak", "--moments"), "peak_of", "peak_bytes", "frame", "function")
    assert moments[:2] == [(None, 1514860, 10, "scale_image"), ("image", 1500000, 10, "scale_image")]
    assert ("vertex", 5120, 19, "grow_cache") in moments


def test_a_program_without_frames_has_no_frame_at_its_peak(memprof: Memprof) -> None:
    capture = memprof.record(["ls"])
    assert set(capture.column("SELECT frame FROM peaks")) == {None}
    assert "in frame 0" not in text(capture, "peak")


def test_peak_of_a_part(game: Capture) -> None:
    assert pick(rows(game, "peak", "--pool", "vertex"), "function", "bytes") == [("grow_cache", 5120)]
    assert "90,000 bytes" in text(game, "peak", "--thread", "loader")
    assert "in frame 1, in zone frame/update," in text(game, "peak", "--frames", "0-9")


def test_top(game: Capture) -> None:
    assert pick(rows(game, "top", "-n1"), "function", "bytes", "count") == [("decode_image", 1000000, 1)]
    assert pick(rows(game, "top", "--by", "count", "-n", "2"), "function", "count") == [
        ("scratch", 40), ("grow_cache", 20)]
    assert pick(rows(game, "top", "--by", "lost"), "function", "bytes") == [
        ("lose_blocks", 7000), ("lose_list", 300)]
    assert pick(rows(game, "top", "--zone", "update", "--by", "count"), "count") == [(40,), (2,), (1,), (1,)]
    assert pick(rows(game, "top", "--function", "warm_*"), "bytes") == [(6000,)]


def test_top_functions_and_trees(game: Capture) -> None:
    functions = rows(game, "top", "--functions", "--pool", "image")
    assert pick(functions, "function", "self_bytes", "total_bytes") == [
        ("decode_image", 1000000, 1000000), ("scale_image", 500000, 500000), ("hitch", 0, 1500000),
        ("main", 0, 1500000), ("play_frame", 0, 1500000), ("update", 0, 1500000)]
    callees = rows(game, "top", "--tree", "callees", "--pool", "image")
    assert pick(callees, "depth", "function", "bytes") == [
        (0, "main", 1500000), (1, "play_frame", 1500000), (2, "update", 1500000), (3, "hitch", 1500000),
        (4, "decode_image", 1000000), (4, "scale_image", 500000)]
    callers = rows(game, "top", "--tree", "callers", "--by", "count", "--function", "scratch", "-n", "2")
    assert pick(callers, "depth", "function", "count") == [
        (0, "scratch", 46), (1, "every_frame", 40), (2, "update", 40), (3, "play_frame", 40), (4, "main", 40),
        (1, "mix_audio", 4), (2, "main", 4), (1, "[1 more]", 2)]
    assert "├ hitch" in text(game, "top", "--tree", "callees")


@pytest.mark.parametrize("name", ["insert", "Cache::insert", "app::Cache::ins*", "*<…>::insert(…) const"])
def test_cxx_names_as_people_type_them(memprof: Memprof, build: Builder, name: str) -> None:
    capture = memprof.record([build("long_names.cpp", "-O0")])
    assert pick(rows(capture, "top", "--function", name), "bytes") == [(111,)]
    assert "app::(…)::Cache<…>::operator<<(…) (long_names.cpp:" in text(capture, "top")
    assert "basic_string<char" in text(capture, "top", "--full")


def test_temporary(game: Capture) -> None:
    found = rows(game, "temporary", "--function", "scratch")
    assert pick(found, "temporary_count", "total_count") == [(40, 40), (4, 4), (2, 2)]
    assert rows(game, "temporary", "--function", "scratch", "--from", "loaded") == found
    assert pick(rows(game, "temporary", "--pool", "image", "--shorter-than", "1h"), "function") == [
        ("decode_image",), ("scale_image",)]
    assert rows(game, "temporary", "--pool", "image", "--shorter-than", "300ms") == []
    assert pick(rows(game, "temporary", "--reallocs"), "function", "realloc_count", "realloc_bytes") == [
        ("grow_by_steps", 9, 4500)]


def test_the_views_match_the_commands(game: Capture) -> None:
    assert game.sqlite("SELECT function, realloc_count, realloc_bytes FROM realloc_chains") == [
        {"function": "grow_by_steps", "realloc_count": 9, "realloc_bytes": 4500}]
    assert game.value("SELECT sum(temporary_count) FROM temporaries WHERE function = 'scratch'") == 46
    assert game.tuples("SELECT min_size, max_size, count FROM size_histogram WHERE pool = 'vertex'") == [
        (256, 511, 20)]
    assert game.tuples("SELECT first_frame, last_frame FROM frame_streaks WHERE pool = 'vertex'") == [(0, 19)]


def test_histograms(game: Capture) -> None:
    assert pick(rows(game, "histogram", "--pool", "image"), "min_size", "max_size", "count", "bytes") == [
        (262144, 524287, 1, 500000), (524288, 1048575, 1, 1000000)]
    never_freed = rows(game, "histogram", "--by", "lifetime", "--pool", "vertex")
    assert pick(never_freed, "min_ns", "count") == [(None, 20)]
    lifetimes = rows(game, "histogram", "--by", "lifetime", "--pool", "image")
    assert sum(row["count"] for row in lifetimes if row["max_ns"] >= 400_000_000) == 2


def test_zones(game: Capture) -> None:
    zones = rows(game, "zones")
    assert pick(zones, "path", "depth", "calls", "alloc_bytes", "live_bytes") == [
        ("frame", 0, 20, 0, 0), ("frame/update", 1, 20, 40 * 64 + 6000, 0),
        ("frame/update/physics", 2, 20, 1500000, 0), ("frame/render", 1, 20, 5120, 5120),
        ("load", 0, 1, 90000, 90000)]
    for zone in zones:
        durations = sorted(game.column(f"SELECT duration_ns FROM zones WHERE name = '{zone['name']}'"))
        assert (zone["total_ns"], zone["max_ns"]) == (sum(durations), durations[-1])
        assert zone["p50_ns"] == pytest.approx(durations[(len(durations) - 1) // 2], rel=0.02)
        in_sql = game.value(f"SELECT p50_ns FROM zone_percentiles WHERE path = '{zone['path']}'")
        assert in_sql == pytest.approx(zone["p50_ns"], rel=0.04)
    assert zones[1]["parent_share"] == zones[1]["total_ns"] / zones[0]["total_ns"]
    assert rows(game, "zones", "--from", "loaded") == zones


def test_zones_by_thread_and_frame(game: Capture) -> None:
    assert pick(rows(game, "zones", "--per-thread"), "name", "thread_name")[-1] == ("load", "loader")
    assert pick(rows(game, "zones", "--thread", "loader"), "name") == [("load",)]
    assert pick(rows(game, "zones", "--per-frame", "--frames", "12-", "--zone", "update"), "name", "calls",
                "alloc_count") == [("update", 1, 2), ("physics", 1, 0)]
    assert "    physics" in text(game, "zones")


def test_frames(game: Capture) -> None:
    assert rows(game, "frames") == game.query(
        "SELECT frame, start_ns, duration_ns, alloc_count, alloc_bytes FROM frames")
    assert pick(rows(game, "frames", "--pool", "vertex"), "alloc_bytes") == [(256,)] * 20
    assert sum(row["count"] for row in rows(game, "frames", "--show", "distribution")) == 20
    (slowest,) = rows(game, "frames", "--show", "slowest", "-n", "1", "--frames", "1-")
    assert slowest["frame"] == 10
    assert slowest["zones_by_self_time"].startswith("physics ")
    assert slowest["largest_site"] == "decode_image 977 KiB"
    assert "20 frames" in text(game, "frames") and "audio" in text(game, "frames")


def test_who_allocates_in_every_frame(game: Capture) -> None:
    def steady(*options: Argument) -> list[tuple[object, ...]]:
        return pick(rows(game, "frames", "--show", "steady", *options), "function", "count_per_frame",
                    "bytes_per_frame")

    assert steady() == steady("--zone", "frame") == [("scratch", 2, 128), ("grow_cache", 1, 256)]
    assert ("scratch", 1, 3000) in steady("--frames", "0-1", "--warmup", "0")
    assert steady("--set", "audio") == [("scratch", 1, 48)]


def test_report(game: Capture) -> None:
    report = text(game, "report")
    assert report.index("lose_blocks") < report.index("Peak 1.44 MiB") < report.index("decode_image")
    assert "█" in report and "exited with status 0" in report
    assert len(report.splitlines()) <= 45
    assert pick(rows(game, "report"), "state", "peak_bytes", "lost_bytes", "indirect_bytes") == [
        ("complete", 1514860, 7100, 200)]


@pytest.mark.parametrize("option, value, hint", [
    ("--pool", "imag", "image"), ("--thread", "7x", "loader"), ("--process", "other", "answers"),
    ("--zone", "physic", "physics"), ("--function", "nothing", "decode_image"),
    ("--from", "lodaed", "'loaded'"), ("--frames", "50", "19"), ("--frames", "1-2-3", "100-200"),
    ("--frames", "9-3", "empty"), ("--by", "size", "bytes"), ("--by", "cpu", "--cpu"),
    ("--format", "xml", "json"), ("-n", "-1", "negative"),
])
def test_a_mistake_is_named_with_what_would_work(game: Capture, option: str, value: str, hint: str) -> None:
    result = game.memprof.command("top", game.path, option, value, status=2)
    assert hint in result.stderr and result.stdout == ""


@pytest.mark.parametrize("command, option, value", [("leaks", "--kind", ""), ("frames", "--warmup", "-3")])
def test_a_value_that_means_nothing(game: Capture, command: str, option: str, value: str) -> None:
    result = game.memprof.command(command, game.path, option, value, "--format", "csv", status=2)
    assert option in result.stderr and result.stdout == ""


@pytest.mark.parametrize("command", ["report", "pools", "leaks", "peak", "top", "temporary", "histogram",
                                     "zones", "frames", "watch"])
def test_every_command(game: Capture, memprof: Memprof, scripted: Path, command: str) -> None:
    assert "\033" not in text(game, command)
    empty = memprof.record([scripted])
    assert text(empty, command)
    assert len(rows(empty, command)) == (command == "report")
    sampled = memprof.record([scripted, "churn=5000"], {"MEMPROF_SAMPLE": "64K"})
    result = memprof.command(command, sampled.path)
    assert "estimates" in result.stdout + result.stderr
