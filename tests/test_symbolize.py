"""`memprof symbolize`: a capture of a stripped program becomes that of one with symbols."""
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from support import PROGRAMS, ROOT, Builder, Capture, Memprof, run
from support.scripted import waiting

OPTIONS = ["--skip", "my_alloc", "--pool", "image=function:decode_texture", "--pool", "words=count_words",
           "--pool", "none=no_such_function", "--free-stacks"]

TOTALS = [
    "SELECT pool, callstack, live_bytes, unfreed_count, total_bytes, total_count, bytes_at_peak, "
    "temporary_count, realloc_bytes FROM sites WHERE total_count",
    "SELECT pool, live_bytes, unfreed_bytes, total_bytes, total_count FROM pools",
    "SELECT pool, kind, bytes, blocks, callstack FROM leaks",
    "SELECT peak_bytes FROM capture",
    "SELECT kind, callstack, total_bytes FROM mappings",
    "SELECT kind, count, callstack FROM problems WHERE kind != 'unknown_peaks'",
    "SELECT callers, sum(total_bytes) FROM accounts JOIN callers USING (callers_id) GROUP BY 1",
]
REPLAYED = [
    "SELECT pool, callstack, peak_bytes, bytes_at_pool_peak FROM sites",
    "SELECT pool, peak_bytes, frame, zone, allocation_id, size, callstack FROM peaks",
    "SELECT * FROM size_histogram",
    "SELECT pool, first_frame, last_frame, callstack FROM frame_streaks",
    "SELECT id, size, pool, callers, free_callstack FROM allocations",
]


def answers(capture: Capture, questions: list[str]) -> list[list[tuple[Any, ...]]]:
    return [sorted(capture.tuples(sql), key=repr) for sql in questions]


def record_stripped(memprof: Memprof, program: Path, folder: Path, *arguments: str, rounds: int) -> Capture:
    """As on another machine: afterwards the stripped program is gone."""
    shipped = folder / program.name
    run(["strip", "-o", shipped, program])
    capture = memprof.run([shipped, rounds], *OPTIONS, *arguments)
    shipped.unlink()
    return capture


def copy_as(symbols: str, program: Path, copy: Path) -> None:
    run(["objcopy", *(["--only-keep-debug"] if symbols == "debug file" else []), program, copy])


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("symbols", ["binary", "debug file"])
def test_names_and_totals_match_a_recording_with_symbols(memprof: Memprof, build: Builder, tmp_path: Path,
                                                         level: str, symbols: str) -> None:
    program = build("symbols/shipped.cpp", level)
    expected = answers(memprof.run([program, 10], *OPTIONS), TOTALS + REPLAYED)
    assert all(expected)
    capture = record_stripped(memprof, program, tmp_path, rounds=10)
    assert "image" not in capture.column("SELECT pool FROM pools")

    folder = tmp_path / "symbols" / "deep"
    folder.mkdir(parents=True)
    copy_as(symbols, program, folder / "any name")
    for improves in (True, False):
        modules = memprof.rows("symbolize", capture.path, "--debug-dir", folder.parent)
        assert [row["module"] for row in modules if row["improved_count"]] == ["shipped"] * improves
        assert answers(capture, TOTALS + REPLAYED) == expected
    assert capture.sqlite("PRAGMA integrity_check") == [{"integrity_check": "ok"}]
    assert [path.name for path in capture.path.parent.iterdir()] == ["capture.db"]


def test_peaks_that_cannot_be_replayed_are_unknown(memprof: Memprof, build: Builder, tmp_path: Path) -> None:
    program = build("symbols/shipped.cpp")
    expected = memprof.run([program, 30002], *OPTIONS)
    capture = record_stripped(memprof, program, tmp_path, "--max-size", "1M", rounds=30002)
    assert "unknown" in memprof.command("symbolize", capture.path, "--debug-dir", program.parent).stderr
    assert answers(capture, TOTALS) == answers(expected, TOTALS)

    peaks = dict(capture.tuples("SELECT pool, peak_bytes FROM pools"))
    known = dict(expected.tuples("SELECT pool, peak_bytes FROM pools WHERE pool IN ('evicted', 'slots')"))
    assert peaks == {"heap": None, "image": None, "words": None, **known}
    site_peaks = "SELECT pool, callstack, peak_bytes FROM sites WHERE peak_bytes NOT NULL"
    assert set() < set(capture.tuples(site_peaks)) < set(expected.tuples(site_peaks))
    assert "unknown_peaks" in capture.column("SELECT kind FROM problems")


def test_cpu_samples_are_named(memprof: Memprof, build: Builder, tmp_path: Path) -> None:
    program = build("symbols/shipped.cpp")
    capture = record_stripped(memprof, program, tmp_path, "--cpu", "5000", rounds=10000)
    if not capture.value("SELECT cpu_hz FROM capture"):
        pytest.skip("this machine does not allow CPU sampling")
    samples = capture.value("SELECT count(*) FROM cpu_samples")
    memprof.command("symbolize", capture.path, "--debug-dir", program.parent)
    assert capture.value("SELECT sum(samples) FROM cpu_stacks") == samples
    assert capture.value("SELECT count(*) FROM cpu_samples WHERE callstack LIKE '%count_words%'") > 0
    unnamed = capture.value("SELECT count(*) FROM cpu_samples WHERE callstack LIKE '%shipped+0x%<- main%'")
    assert unnamed < samples / 4


@pytest.mark.parametrize("symbols", ["binary", "debug file"])
def test_annotate_finds_the_same_files(memprof: Memprof, build: Builder, tmp_path: Path,
                                       symbols: str) -> None:
    def listing(capture: Capture) -> list[tuple[str, int]]:
        lines = memprof.rows("annotate", capture.path, "load_level")
        return [(line["text"], line["alloc_bytes"]) for line in lines if line["alloc_bytes"]]

    program = build("symbols/shipped.cpp")
    capture = record_stripped(memprof, program, tmp_path, rounds=2)
    kept = tmp_path / "kept"
    copy_as(symbols, program, kept)
    memprof.command("symbolize", capture.path, "--debug-dir", tmp_path)
    assert listing(capture) == listing(memprof.run([program, 2], *OPTIONS)) != []
    code = memprof.command("annotate", capture.path, "load_level", "--asm").stdout
    assert ("only its debug file" in code) == (symbols == "debug file")
    shutil.copy(build("symbols/shipped.cpp", "-O0"), kept)
    assert not any(text for text, _ in listing(capture))


def test_two_runs_at_once_keep_each_others_names(memprof: Memprof, build: Builder, tmp_path: Path) -> None:
    driver = build.library("folding/driver.c")
    originals = [build("folding/game.cpp", driver), driver]
    capture = memprof.run([originals[0]])
    run(["sqlite3", capture.path, """UPDATE modules SET path = '/gone/' || name;
         UPDATE location_rows SET named = 0, file_id = NULL, line = NULL"""])
    with ThreadPoolExecutor() as runs:
        list(runs.map(partial(memprof.command, "symbolize", capture.path, "--debug-dir"), originals))
    functions = capture.column("SELECT function FROM locations WHERE named AND line")
    assert {"layer_1", "draw_sky"} <= set(functions)


def test_a_run_that_was_killed_can_be_repeated(memprof: Memprof, build: Builder, tmp_path: Path) -> None:
    program = build("symbols/shipped.cpp")
    capture = record_stripped(memprof, program, tmp_path, rounds=10)
    dies_after = "import os, sqlite3, sys; (db := sqlite3.connect(sys.argv[1])).executescript(sys.argv[2])"
    half_a_change = """PRAGMA cache_size = 1; BEGIN; DELETE FROM location_rows;
                       UPDATE account_rows SET default_pool = zeroblob(20000)"""
    run([sys.executable, "-c", f"{dies_after}; os._exit(0)", capture.path, half_a_change])
    assert Path(f"{capture.path}-journal").exists()
    memprof.command("symbolize", capture.path, "--debug-dir", program)
    expected = memprof.run([program, 10], *OPTIONS)
    assert answers(capture, TOTALS + REPLAYED) == answers(expected, TOTALS + REPLAYED)


def test_split_dwarf_in_a_package(memprof: Memprof, tmp_path: Path) -> None:
    if not shutil.which("llvm-dwp"):
        pytest.skip("llvm-dwp is not installed")
    built, symbols = tmp_path / "built", tmp_path / "symbols"
    built.mkdir()
    symbols.mkdir()
    run(["g++", "-O2", "-gdwarf-4", "-gsplit-dwarf", f"-I{PROGRAMS}", f"-I{ROOT}/include", "-o", "shipped",
         PROGRAMS / "symbols" / "shipped.cpp"], cwd=built)
    expected = answers(memprof.run([built / "shipped", 3], *OPTIONS), TOTALS + REPLAYED)
    capture = record_stripped(memprof, built / "shipped", tmp_path, rounds=3)
    run(["llvm-dwp", "-e", "shipped", "-o", symbols / "package"], cwd=built)
    run(["objcopy", "--only-keep-debug", built / "shipped", symbols / "debug"])
    shutil.rmtree(built)
    memprof.command("symbolize", capture.path, "--debug-dir", symbols)
    assert answers(capture, TOTALS + REPLAYED) == expected


def test_a_recording_without_callers(memprof: Memprof, build: Builder, tmp_path: Path) -> None:
    program = build("symbols/shipped.cpp")
    capture = record_stripped(memprof, program, tmp_path, "--no-callers", rounds=2)
    assert "--no-callers" in memprof.command("symbolize", capture.path, "--debug-dir", program).stderr
    assert "image" in capture.column("SELECT pool FROM pools")


@pytest.mark.parametrize("is_expanded", [False, True])
def test_holders_get_their_variables_names(memprof: Memprof, build: Builder, tmp_path: Path,
                                           is_expanded: bool) -> None:
    program = build("holders/audit_server.cpp")
    shipped = tmp_path / "my server"
    run(["strip", "-o", shipped, program])
    capture = memprof.run([shipped])
    shape = "SELECT id, parent_id, key, bytes, retained_bytes FROM holders ORDER BY id"
    before = capture.tuples(shape)
    if is_expanded:
        memprof.command("expand", capture.path)
    memprof.command("symbolize", capture.path, "--debug-dir", program.parent)
    assert capture.tuples(shape) == before
    paths = capture.column("SELECT path FROM holders")
    assert not [path for path in paths if "server+0x" in path]
    assert "g_server.cache" in paths and any(path.endswith("->{Texture::Texture}") for path in paths)
    assert any(path.startswith("(shared by g_server.audit, ") for path in paths)
    assert "g_server.audit" in capture.column("SELECT root FROM heap_edges")
    roots = {row["root"] for row in memprof.rows("why", capture.path, "--function", "Texture::Texture")}
    assert "g_server.audit" in roots
    memprof.command("check", capture.path, "--max-retained", "g_server.audit=100", status=1)


def test_no_holder_gets_a_neighbours_name(memprof: Memprof, build: Builder, tmp_path: Path) -> None:
    program = build("holders/neighbours.c", "-rdynamic")
    run(["strip", "-o", tmp_path / program.name, program])
    capture = memprof.run([tmp_path / program.name])
    memprof.command("symbolize", capture.path, "--debug-dir", program.parent)
    roots = dict(capture.tuples("SELECT path, retained_bytes FROM holders WHERE kind = 'global'"))
    assert roots == {"tables.first[] to tables.second[]": 16 * 132, "neighbours:neighbours+0x4000": 5000}


def test_growth_outlasts_new_names(memprof: Memprof, build: Builder, tmp_path: Path) -> None:
    program = build("symbols/shipped.cpp")
    capture = record_stripped(memprof, program, tmp_path, "--max-size", "1M", rounds=30002)
    run(["sqlite3", capture.path, "DELETE FROM site_growth;"
         " INSERT INTO site_growth SELECT id, 'steady', 1000000, 2000000, id, 99 FROM site_totals"])
    sums = "SELECT sum(growth_per_s_bytes), sum(grown_bytes) FROM growth WHERE site_id"
    (before,) = capture.tuples(sums)
    memprof.command("symbolize", capture.path, "--debug-dir", program.parent)
    assert capture.tuples(sums)[0] == pytest.approx(before, rel=1e-5)


def test_another_build_is_never_used(memprof: Memprof, build: Builder, tmp_path: Path) -> None:
    capture = record_stripped(memprof, build("symbols/shipped.cpp"), tmp_path, rounds=2)
    before = capture.path.read_bytes()
    shutil.copy(build("symbols/shipped.cpp", "-O0"), tmp_path / "shipped")
    result = memprof.command("symbolize", capture.path, "--debug-dir", tmp_path)
    assert "unchanged" in result.stderr and capture.path.read_bytes() == before


def test_refusals(memprof: Memprof, scripted: Path, tmp_path: Path) -> None:
    def refusal(*arguments: str | Path) -> str:
        return memprof.command("symbolize", *arguments, status=2, env={"DEBUGINFOD_URLS": ""}).stderr

    capture = memprof.new_capture()
    with waiting(capture, [scripted, "wait"]) as program:
        assert "still being recorded" in refusal(capture.path)
        program.finish()
    assert "does not exist" in refusal(capture.finished().path, "--debug-dir", tmp_path / "missing")
    assert "DEBUGINFOD_URLS" in refusal(capture.path, "--debuginfod")
