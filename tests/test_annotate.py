"""memprof annotate: costs by line, choosing a function, and which files it may show."""
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support import PROGRAMS, Argument, Builder, Capture, Memprof, Row, run
from support.source_lines import line_of

COSTS = "annotate/costs.c"


@pytest.fixture(scope="module")
def capture(memprof: Memprof, build: Builder) -> Capture:
    return memprof.run([build(COSTS)])


def annotate(capture: Capture, *arguments: Argument, status: int = 0) -> str:
    result = capture.memprof.command("annotate", capture.path, *arguments, status=status)
    return result.stdout + result.stderr


def costs(capture: Capture, column: str, *arguments: Argument) -> dict[str, int]:
    """The column's values other than 0, by the comment on their line."""
    rows: list[Row] = capture.memprof.rows("annotate", capture.path, *arguments)
    return {row["text"].split("/* ")[1].removesuffix(" */"): row[column] for row in rows if row[column]}


def test_each_line_has_its_cost(capture: Capture) -> None:
    own = {"churn": 1500, "held": 2000, "inlined": 80, "lost": 14}
    assert costs(capture, "own_alloc_bytes", "subject") == own
    assert costs(capture, "alloc_bytes", "subject") == {**own, "call": 4500}
    assert costs(capture, "alloc_count", "subject") == {
        "churn": 15, "call": 15, "held": 2, "inlined": 2, "lost": 2}
    assert costs(capture, "live_bytes", "subject") == {"held": 2000, "lost": 14}
    assert costs(capture, "leaked_bytes", "subject") == {"held": 1000, "lost": 14}


def test_cut_stacks_are_pointed_out(memprof: Memprof, build: Builder, capture: Capture) -> None:
    assert "callers were not recorded" in annotate(memprof.run([build(COSTS)], "--no-callers"), "main")
    assert "not recorded" not in annotate(capture, "main")


def test_recursion_counts_once(capture: Capture) -> None:
    assert costs(capture, "alloc_bytes", "recurse") == {"recursion": 50, "bottom": 50}
    assert costs(capture, "own_alloc_bytes", "recurse") == {"bottom": 50}


def test_time_range(capture: Capture) -> None:
    middle = f"{capture.value('SELECT time_ns FROM messages')}ns"
    assert costs(capture, "alloc_bytes", "subject", "--to", middle)["churn"] == 1000
    assert costs(capture, "alloc_bytes", "subject", "--from", middle)["call"] == 1500
    assert costs(capture, "leaked_bytes", "subject", "--from", middle) == {"lost": 7}


def test_inlined_code_can_keep_its_own_lines(capture: Capture) -> None:
    assert "inlined" not in costs(capture, "alloc_bytes", "subject", "--inlined")
    assert costs(capture, "alloc_bytes", "subject", "--inlined", "--file", "buffers.h") == {"in header": 80}
    assert costs(capture, "alloc_bytes", "new_buffer") == {"in header": 80}
    assert "buffers.h" in annotate(capture, "subject", "--inlined", "--file", "other.c", status=2)


def test_calls_carry_the_cost_and_name_their_targets(capture: Capture) -> None:
    rows = capture.memprof.rows("annotate", capture.path, "subject", "--asm")
    calls = [("churn", "malloc", 1500), ("call", "callee", 4500), ("held", "malloc", 2000),
             ("inlined", "malloc", 80), ("lost", "malloc", 14)]
    assert sorted((row["line"], row["target"], row["alloc_bytes"]) for row in rows if row["alloc_bytes"]) == [
        (line_of(COSTS, comment), target, size) for comment, target, size in calls]


def test_zones_and_functions_without_cost_are_found(capture: Capture) -> None:
    assert annotate(capture, "loading") == annotate(capture, "subject") == annotate(capture, "subj*")
    assert "first * second + 7" in annotate(capture, "no_cost")
    assert "no function" in annotate(capture, os.fsdecode(b"*a*\xe4b"), status=2)
    assert "'nowhere'" in annotate(capture, "nowhere", status=2)


def test_cxx_names(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("symbols/frames.cpp", "-pthread", "-O2")])
    for name in ("core::Mesh::grow(int)", "core::Mesh::grow", "Mesh::grow", "grow"):
        assert costs(capture, "alloc_bytes", name) == {"grow": 1001}
    assert "level_one(); level_two(core::Mesh&)" in annotate(capture, "level_*", status=2)


def test_listings(capture: Capture, tmp_path: Path) -> None:
    assert "/* churn */" not in annotate(capture, "subject", "--asm")
    assert "/* churn */" in annotate(capture, "subject", "--asm", "--source")
    listing = annotate(capture, "subject", "--side-by-side", "--relative", "--bytes")
    assert any("callee();" in line and "<callee>" in line and "4.39 KiB" in line
               for line in listing.splitlines())
    assert "┌" in listing and "└" in listing and " +00" in listing
    assert annotate(capture, "subject", "--side-by-side", "--relative", "--bytes", "-o",
                    tmp_path / "saved") == ""
    assert (tmp_path / "saved").read_text() == listing


@pytest.fixture
def project(tmp_path: Path) -> Path:
    """A folder with a copy of the source."""
    return Path(shutil.copytree(PROGRAMS / "annotate", tmp_path / "project"))


def compile_in(project: Path, *flags: str) -> Path:
    run(["gcc", "-O2", "-g", "-D_GNU_SOURCE", f"-I{PROGRAMS}", f"-I{PROGRAMS.parents[1] / 'include'}", *flags,
         "costs.c", "-o", "costs"], cwd=project)
    return project / "costs"


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_changed_binary_is_not_shown(memprof: Memprof, project: Path, build_id: str) -> None:
    capture = memprof.record([compile_in(project, f"-Wl,--build-id={build_id}")])
    assert "<malloc>" in annotate(capture, "subject", "--asm")
    compile_in(project, f"-Wl,--build-id={build_id}", "-O1")
    listing = annotate(capture, "subject", "--asm")
    assert "has changed" in listing and "malloc" not in listing and "1.46 KiB" in listing


def test_newer_source_is_flagged(memprof: Memprof, project: Path) -> None:
    capture = memprof.record([compile_in(project)])
    assert "newer than" not in annotate(capture, "subject")
    os.utime(project / "costs.c", (0, (project / "costs").stat().st_mtime + 10))
    assert "newer than the binary" in annotate(capture, "subject")


def test_moved_files_are_found_through_a_map(memprof: Memprof, project: Path) -> None:
    capture = memprof.record([compile_in(project)])
    listing = annotate(capture, "subject", "--asm", "--source")
    moved = project.rename(project.with_name("moved"))
    assert "/* churn */" not in annotate(capture, "subject")
    assert annotate(capture, "subject", "--asm", "--source", "--map", f"{project}/={moved}") == listing
    assert "OLD=NEW" in annotate(capture, "subject", "--map", "nonsense", status=2)


def test_code_and_source_are_embedded_only_on_request(memprof: Memprof, project: Path) -> None:
    plain = memprof.run([compile_in(project)])
    embedded = memprof.run([project / "costs"], "--embed-source")
    listing = annotate(plain, "subject", "--asm", "--source")
    shutil.rmtree(project)
    assert plain.value("SELECT count(*) FROM embedded_files") == 0
    assert annotate(embedded, "subject", "--asm", "--source") == listing


@pytest.mark.parametrize("name", ["private.txt", "private.c"])
def test_a_capture_cannot_name_other_files(memprof: Memprof, project: Path, name: str) -> None:
    private = project.parent / name
    private.write_text("not for showing\n" * 100)
    capture = memprof.record([compile_in(project)])
    for path in (private, project / ".." / name):
        with closing(sqlite3.connect(capture.path)) as db, db:
            db.execute("REPLACE INTO names VALUES (-1, ?)", (str(path),))
            db.execute("UPDATE location_rows SET file_id = -1")
        listing = annotate(capture, "subject", "--file", name, "--map", f"{project}={project}")
        assert "No source is shown" in listing and "not for showing" not in listing


def test_debug_information_cannot_name_other_files(memprof: Memprof, project: Path) -> None:
    capture = memprof.run([compile_in(project)])
    (project / "notes.txt").write_text("not for showing\n" * 100)
    (project / "costs.c").unlink()
    (project / "costs.c").symlink_to("notes.txt")
    listing = annotate(capture, "subject")
    assert "not a source file" in listing and "not for showing" not in listing
    embedded = memprof.run([project / "costs"], "--embed-source")
    assert embedded.value("SELECT count(*) FROM embedded_files WHERE path GLOB '*/costs.c'") == 0
