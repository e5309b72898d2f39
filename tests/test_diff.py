"""`memprof diff` shows what changed, and nothing else."""
import random
from pathlib import Path

import pytest

from support import PROGRAMS, Builder, Capture, Memprof, Row

SOURCE = "two_versions.cpp"


@pytest.fixture(scope="module")
def before(memprof: Memprof, build: Builder) -> Capture:
    return memprof.record([build(SOURCE)])


@pytest.fixture(scope="module")
def after(memprof: Memprof, build: Builder) -> Capture:
    return memprof.record([build(SOURCE, "-DCHANGED")])


def diff(old: Capture, new: Capture, *options: str) -> list[Row]:
    return old.memprof.rows("diff", old.path, new.path, *options)


@pytest.mark.parametrize("flags, depth", [((), "3"), (("-DMOVED",), "3"), (("-DMOVED", "-O0"), "3"),
                                          (("-no-pie",), "3"), ((), "32"), ((), "1")])
def test_no_noise(memprof: Memprof, build: Builder, before: Capture, flags: tuple[str], depth: str) -> None:
    other = memprof.record([build(SOURCE, *flags, name="renamed")], {"MEMPROF_DEPTH": depth})
    assert diff(before, other) == [] and diff(other, before) == []
    assert "No call stack differs" in memprof.command("diff", before.path, other.path).stdout


def test_no_noise_under_clang(memprof: Memprof, build: Builder) -> None:
    old, new = (memprof.record([build(SOURCE, "-O0", *flags, compiler="clang++")])
                for flags in ([], ["-DMOVED"]))
    assert diff(old, new) == []


def test_stripped_programs(memprof: Memprof, build: Builder) -> None:
    old, moved, changed = (memprof.record([build(SOURCE, "-s", f"-D{name}", name=name)])
                           for name in ("SAME", "MOVED", "CHANGED"))
    assert diff(old, moved) == []
    assert sum(row["delta_total_bytes"] for row in diff(old, changed)) == 320


def test_offsets_tell_sites_apart_within_one_build(memprof: Memprof, build: Builder) -> None:
    program = build("scripted.c", "-s")
    rows = diff(memprof.record([program, "leak=2"]), memprof.record([program, "churn=2"]))
    assert sorted(row["delta_total_count"] for row in rows) == [-2, 2]


def test_changes_are_exact_and_name_the_line(before: Capture, after: Capture) -> None:
    rows = diff(before, after)
    columns = "function", "delta_live_bytes", "delta_lost_bytes", "delta_total_bytes", "delta_total_count"
    assert [tuple(row[column] for column in columns) for row in rows] == [
        ("two_lines", 300, 300, 300, 3), ("only_after", 0, 0, 90, 1), ("only_before", 0, 0, -70, -1)]
    assert (rows[0]["old_total_bytes"], rows[0]["new_total_bytes"]) == (5100, 5400)
    assert "the line that changes" in (PROGRAMS / SOURCE).read_text().splitlines()[rows[0]["line"] - 1]
    assert [row["stack_from"] for row in rows] == ["new", "new", "old"]


def test_table(memprof: Memprof, before: Capture, after: Capture) -> None:
    text = memprof.command("diff", before.path, after.path).stdout
    assert "+300 B" in text and "two_lines" in text and "steady" not in text


def test_one_measure(before: Capture, after: Capture) -> None:
    assert [(row["function"], row["delta_lost_bytes"]) for row in diff(before, after, "--by", "lost")] == [
        ("two_lines", 300)]


def test_filter_may_name_what_one_side_lacks(memprof: Memprof, before: Capture, after: Capture) -> None:
    assert [row["delta_total_bytes"] for row in diff(before, after, "--function", "only_after")] == [90]
    assert [row["delta_total_bytes"] for row in diff(before, after, "--function", "only_before")] == [-70]
    assert "nowhere" in memprof.command("diff", before.path, after.path, "--pool", "nowhere", status=2).stderr


def test_a_missing_scan_is_not_a_mended_leak(memprof: Memprof, build: Builder, before: Capture) -> None:
    unscanned = memprof.record([build(SOURCE)], {"MEMPROF_LEAK_SCAN": "0"})
    assert diff(before, unscanned) == []
    assert "not known" in memprof.command("diff", before.path, unscanned.path, "--by", "lost",
                                          status=2).stderr


def test_unusable_capture_is_named(memprof: Memprof, before: Capture, tmp_path: Path) -> None:
    (junk := tmp_path / "junk.db").write_text("junk" * 500)
    for pair in (junk, before.path), (before.path, junk):
        result = memprof.command("diff", *pair, status=2)
        assert "junk.db" in result.stderr and result.stdout == ""


@pytest.mark.parametrize("seed", range(4))
def test_against_a_model(memprof: Memprof, build: Builder, seed: int) -> None:
    chance = random.Random(seed)
    sizes = {"leak": 1007, "churn": 2003, "hold": 3001}
    runs = [[(chance.choice(list(sizes)), chance.randrange(3)) for _ in range(5)] for _ in range(2)]
    old, new = (memprof.record([build("scripted.c"), *(f"{step}={n}" for step, n in run)]) for run in runs)
    expected = {
        f"{step}_here": size * sum(sign * n for sign, run in zip((-1, 1), runs) for s, n in run if s == step)
        for step, size in sizes.items()
    }
    assert {row["function"]: row["delta_total_bytes"] for row in diff(old, new)} == {
        function: delta for function, delta in expected.items() if delta}
