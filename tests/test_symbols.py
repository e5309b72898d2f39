"""Names, lines, inlined calls and allocator wrappers, for each way of building a program."""
import json
import random
import re
import shutil
from pathlib import Path

import pytest

from support import PROGRAMS, Builder, Capture, Memprof, run
from support.source_lines import line_of

FRAMES = "symbols/frames.cpp"
WRAPPED = "symbols/wrapped.c"
CXX_BUILDS = ["g++ -O0", "g++ -O2", "g++ -O2 -flto", "g++ -O2 -gdwarf-4 -gz", "g++ -O2 -gsplit-dwarf",
              "clang++ -O0", "clang++ -O2"]


def stack_of(capture: Capture, size: int, columns: str = "function") -> list[str]:
    """The frames of the only site that allocated `size` bytes in all."""
    stack_id = capture.value(f"SELECT stack_id FROM sites WHERE total_bytes = {size}")
    return capture.column(f"SELECT {columns} FROM stack_frames WHERE stack_id = {stack_id} ORDER BY depth")


@pytest.mark.parametrize("command", CXX_BUILDS)
def test_cxx_stacks_begin_in_the_users_code(memprof: Memprof, build: Builder, command: str) -> None:
    compiler, *flags = command.split()
    capture = memprof.record([build(FRAMES, "-pthread", *flags, compiler=compiler)])
    assert stack_of(capture, 1001) == ["core::Mesh::grow(int)", "level_two(core::Mesh&)", "level_one()"]
    assert stack_of(capture, 1001,
                    "file || ':' || line")[0] == f"{PROGRAMS / FRAMES}:{line_of(FRAMES, 'grow')}"
    assert stack_of(capture, 1002)[0] == "core::Mesh::make<char>(char)"
    assert stack_of(capture, 1004)[0] == "tagged_name(int)"
    assert stack_of(capture, 1007)[0] == "level_two(core::Mesh&)"
    for size in (1005, 1006):
        assert re.fullmatch(r"main::.*::operator\(\)\((int)?\) const", stack_of(capture, size)[0])

    assert stack_of(capture, 1003)[:3] == [
        "(anonymous namespace)::Hidden::fill(unsigned long, char const*) const",
        "local_helper(unsigned long)", "level_two(core::Mesh&)"
    ]
    assert stack_of(capture, 1003, "line || ' ' || inlined")[:3] == [
        f"{line_of(FRAMES, 'fill')} 1", f"{line_of(FRAMES, 'local_helper')} 1",
        f"{line_of(FRAMES, 'level_two')} 0"
    ]


@pytest.mark.parametrize("command", ["g++ -gdwarf-2 -gz=zlib-gnu", "g++ -gdwarf-5 -gno-as-loc-support",
                                     "clang++ -gdwarf-4", "clang++ -gdwarf-5 -gdwarf64"])
def test_lines_agree_with_llvm_symbolizer(memprof: Memprof, build: Builder, command: str) -> None:
    compiler, *flags = command.split()
    program = build(FRAMES, "-pthread", *flags, compiler=compiler)
    capture = memprof.record([program], {"MEMPROF_DEPTH": "64"})
    ours = capture.tuples("SELECT address, file, line FROM locations JOIN modules ON modules.id = module_id"
                          " WHERE name = 'frames' AND file IS NOT NULL")
    if not ours and "-gdwarf64" in flags and not run(["pkg-config", "libdw > 0.188"], status=None).returncode:
        pytest.xfail("newer versions of libdw reject 64-bit line tables")
    answers = json.loads(run(["llvm-symbolizer", "--output-style=JSON", "-e", program,
                              *(hex(address) for address, _, _ in ours)]).stdout)
    theirs = {(int(answer["Address"], 16), Path(frame["FileName"]).resolve(), frame["Line"])
              for answer in answers for frame in answer["Symbol"]}
    assert len(ours) > 15
    assert {(address, Path(file).resolve(), line) for address, file, line in ours} <= theirs


def test_discarded_code_gives_no_lines(memprof: Memprof, build: Builder) -> None:
    source = "symbols/discarded.c"
    capture = memprof.record([build(source, "-ffunction-sections", "-Wl,--gc-sections")])
    assert stack_of(capture, 4001, "line || ''")[0] == str(line_of(source, "kept"))


def test_a_damaged_line_table_costs_only_lines(memprof: Memprof, build: Builder, tmp_path: Path) -> None:
    section, damaged = tmp_path / "lines", tmp_path / "damaged"
    run(["objcopy", f"--dump-section=.debug_line={section}", build(WRAPPED), damaged])
    whole = section.read_bytes()
    for kept in (0, 5, 14, 33, 60, len(whole) // 2):
        section.write_bytes(whole[:kept] + random.Random(kept).randbytes(len(whole) - kept))
        run(["objcopy", f"--update-section=.debug_line={section}", build(WRAPPED), damaged])
        assert stack_of(memprof.record([damaged]), 2002) == ["arena_take", "user", "caller"]


@pytest.mark.parametrize("flags", ["-Copt-level=0", "-Copt-level=2", "-Csymbol-mangling-version=v0"])
def test_rust_stacks_begin_in_the_users_code(memprof: Memprof, tmp_path: Path, flags: str) -> None:
    run([
        "rustc", "-g", flags, "--crate-name", "game", PROGRAMS / "symbols/collections.rs", "-o",
        tmp_path / "game"
    ])
    capture = memprof.record([tmp_path / "game"])
    assert stack_of(capture, 3001)[0] in ("game::Level::load", "<game::Level>::load")
    assert stack_of(capture, 3002)[:2] == ["<game::Level as core::clone::Clone>::clone", "game::main"]
    assert capture.column("SELECT function FROM sites WHERE total_bytes > 20000") == ["game::index"]


def test_known_wrappers_use_up_no_depth(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build(WRAPPED)])
    assert stack_of(capture, 2001) == stack_of(capture, 2004) == ["user", "caller", "main"]
    assert stack_of(capture, 2002) == ["arena_take", "user", "caller"]
    assert stack_of(capture, 2003) == ["forward_malloc", "user", "caller"]


def test_skip_adds_wrappers(memprof: Memprof, build: Builder) -> None:
    capture = memprof.run([build(WRAPPED)], "--skip", "arena_*, forward_malloc")
    assert stack_of(capture, 2002) == stack_of(capture, 2003) == ["user", "caller", "main"]
    # The second glob has no word that is in the function's symbol.
    for glob in ("core::Mesh::make", "*<char>(char)"):
        capture = memprof.run([build(FRAMES, "-pthread", "-O0")], "--skip", glob)
        assert stack_of(capture, 1002) == ["level_two(core::Mesh&)", "level_one()", "main"]


def test_clones_and_aliases_have_the_name_that_was_written(memprof: Memprof, build: Builder) -> None:
    program = build(WRAPPED, "-g0", "-O3")
    assert "cloned.constprop" in run(["nm", program]).stdout
    capture = memprof.record([program])
    assert stack_of(capture, 2006)[0] == "cloned"
    assert capture.value("SELECT count(*) FROM stack_frames WHERE function GLOB '*@*'"
                         " OR function GLOB '__GI_*' OR function GLOB '_IO_new_fopen'") == 0


def split_off_debug_file(program: Path, folder: Path, place: str = ".") -> tuple[Path, Path]:
    stripped, debug = folder / program.name, folder / place / f"{program.name}.debug"
    debug.parent.mkdir(exist_ok=True)
    run(["objcopy", "--only-keep-debug", program, debug])
    run(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program, stripped])
    return stripped, debug


def cloned_site(capture: Capture) -> str:
    return stack_of(capture, 2006, "function || ':' || coalesce(line, '')")[0]


RESOLVED = f"cloned:{line_of(WRAPPED, 'cloned')}"
UNRESOLVED = r"wrapped\+0x[0-9a-f]+:"


@pytest.mark.parametrize("place, build_id", [(".", "sha1"), (".debug", "none")])
def test_debuglink_is_followed_only_to_the_same_build(memprof: Memprof, build: Builder, tmp_path: Path,
                                                      place: str, build_id: str) -> None:
    stripped, debug = split_off_debug_file(build(WRAPPED, f"-Wl,--build-id={build_id}"), tmp_path, place)
    assert cloned_site(memprof.record([stripped])) == RESOLVED
    run(["objcopy", "--only-keep-debug", build(WRAPPED, f"-Wl,--build-id={build_id}", "-O1"), debug])
    assert re.fullmatch(UNRESOLVED, cloned_site(memprof.record([stripped])))


def test_dwz(memprof: Memprof, build: Builder, tmp_path: Path) -> None:
    for name in ("one", "two"):
        shutil.copy(build(FRAMES, "-pthread", "-O2"), tmp_path / name)
    run(["dwz", "-m", "shared.debug", "-r", "one", "two"], cwd=tmp_path)
    assert (tmp_path / "shared.debug").exists()
    assert stack_of(memprof.record([tmp_path / "one"]), 1003)[1] == "local_helper(unsigned long)"


def test_zstd_sections(memprof: Memprof, build: Builder, tmp_path: Path) -> None:
    run(["objcopy", "--compress-debug-sections=zstd", build(WRAPPED), tmp_path / "packed"])
    assert cloned_site(memprof.record([tmp_path / "packed"])) == RESOLVED


def test_debuginfod_is_asked_only_on_request(memprof: Memprof, build: Builder, tmp_path: Path) -> None:
    build_id = "0123456789abcdef0123456789abcdef01234567"
    stripped, debug = split_off_debug_file(build(WRAPPED, f"-Wl,--build-id=0x{build_id}"), tmp_path)
    served = tmp_path / "server" / "buildid" / build_id
    served.mkdir(parents=True)
    debug.rename(served / "debuginfo")
    env = {
        "DEBUGINFOD_URLS": (tmp_path / "server").as_uri(),
        "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache")
    }
    assert re.fullmatch(UNRESOLVED, cloned_site(memprof.record([stripped], env)))
    assert not (tmp_path / "cache").exists()
    assert cloned_site(memprof.record([stripped], {**env, "MEMPROF_DEBUGINFOD": "1"})) == RESOLVED


def test_gnu_debugdata_adds_to_the_exported_names(memprof: Memprof, build: Builder, tmp_path: Path) -> None:
    program, symbols = build(WRAPPED, "-g0", "-Wl,--export-dynamic-symbol=main"), tmp_path / "symbols"
    run(["objcopy", "--only-keep-debug", program, symbols])
    run(["objcopy", "--strip-symbol=main", symbols])
    run(["xz", symbols])
    run(["objcopy", "--strip-all", f"--add-section=.gnu_debugdata={symbols}.xz", program, tmp_path / "mini"])
    assert stack_of(memprof.record([tmp_path / "mini"]), 2001) == ["user", "caller", "main"]


@pytest.mark.parametrize("debug, inner", [("-g", "core::refine::inner"), ("-g0", "inner")])
def test_fortran_names(memprof: Memprof, build: Builder, tmp_path: Path, debug: str, inner: str) -> None:
    capture = memprof.record([build("symbols/mesh.f90", "-O0", debug, f"-J{tmp_path}", compiler="gfortran")])
    assert stack_of(capture, 5001)[:2] == [inner, "core::refine"]
    assert stack_of(capture, 5002)[:2] == ["core::refine", "solver" if debug == "-g" else "MAIN__"]
    assert stack_of(capture, 5003)[0] == stack_of(capture, 5004)[0] == "outside"


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_ada_names(memprof: Memprof, tmp_path: Path, debug: str) -> None:
    run(["gnatmake", "-q", debug, PROGRAMS / "symbols/shop.adb"], cwd=tmp_path)
    capture = memprof.record([tmp_path / "shop"])
    assert stack_of(capture, 6000)[:2] == ["shop.store.fill", "shop"]
    assert stack_of(capture, 7000)[:2] == ['shop.store."+"', "shop"]
    assert capture.column("SELECT function FROM sites WHERE total_bytes BETWEEN 9000 AND 9999") == ["shop"]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_memory_resources_are_wrappers(memprof: Memprof, build: Builder, level: str) -> None:
    capture = memprof.record([build("symbols/resources.cpp", "-std=c++17", level)])
    counts = dict(capture.tuples("SELECT function, sum(total_count) FROM sites GROUP BY 1 ORDER BY 1"))
    *functions, reserve = counts
    assert functions == ["from_arena()", "from_heap()", "from_pool()", "from_shared_pool()"]
    assert reserve.startswith("libstdc++") and counts[reserve] == 1, "made for exceptions, as it is loaded"


@pytest.mark.parametrize("flags", [[], ["-rdynamic", "-s"]])
def test_the_allocators_of_servers_are_wrappers(memprof: Memprof, build: Builder, flags: list[str]) -> None:
    capture = memprof.record([build("symbols/servers.cpp", "-O0", *flags)])
    for size in (8001, 8002, 8003):
        assert stack_of(capture, size)[:2] == ["serve()", "main"]


def test_glibc_lines_are_read_only_on_request(memprof: Memprof, build: Builder) -> None:
    lines = "SELECT count(line) FROM stack_frames WHERE module GLOB 'libc.so*'"
    assert memprof.record([build(WRAPPED)]).value(lines) == 0
    assert memprof.record([build(WRAPPED)], {"MEMPROF_LIBC_LINES": "1"}).value(lines) > 0


def test_each_process_names_its_own_generated_code(memprof: Memprof, build: Builder) -> None:
    capture = memprof.run([build("symbols/generated.c", "-O0")], "--cpu", "1000")
    for pid in capture.column("SELECT pid FROM processes"):
        Path(f"/tmp/perf-{pid}.map").unlink()
    assert stack_of(capture, 7001) == ["work", "Script.parent()", "run_as"]
    assert stack_of(capture, 7002) == ["work", "Script.child()", "run_as"]
    if capture.value("SELECT cpu_hz FROM capture") is not None:
        sampled = capture.column("SELECT f.function FROM cpu_stacks JOIN stack_frames f USING (stack_id)")
        assert {"Script.parent()", "Script.child()"} <= set(sampled)


def test_stacks_begin_in_go_and_not_in_cgo(memprof: Memprof, tmp_path: Path) -> None:
    run(["go", "build", "-o", tmp_path / "callers", PROGRAMS / "symbols/callers.go"])
    run(["strip", "-o", tmp_path / "stripped", tmp_path / "callers"])
    for program in ("callers", "stripped"):
        assert stack_of(memprof.record([tmp_path / program]), 9001)[:2] == ["main.openIndex", "main.main"]
