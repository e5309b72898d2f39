"""The Tracy-compatible headers."""
import re
from pathlib import Path

import pytest

from support import PROGRAMS, Builder, Capture, Memprof, run
from support.graphics import GL_LIBRARIES, SOFTWARE_GL, lavapipe
from support.tracy import COMPAT, ENABLED, STRICT, ZONES_WITH_SOURCE

ZONES = "SELECT name, color, text, value FROM zones ORDER BY id"
GPU_ZONES = "SELECT DISTINCT context, name, depth, color FROM gpu_zones ORDER BY depth"
EXPECTED_GPU_ZONES = [("queue", name, depth, color) for depth, (name, color) in enumerate([
    ("plain", None), ("C", 1), ("S", None), ("CS", 2), ("named", None), ("named C", 3), ("named S", None),
    ("named CS", 4), ("transient", None), ("transient S", None)])]
HEADERS = sorted(path.relative_to(COMPAT) for path in COMPAT.rglob("Tracy*"))


def including(*headers: str | Path) -> str:
    return "#define CL_TARGET_OPENCL_VERSION 120\n" + "".join(f'#include "{header}"\n' for header in headers)


def check_all_but_zones(capture: Capture, *more_messages: tuple[str, int | None],
                        sections: tuple[str, ...] = ()) -> None:
    assert capture.tuples("""SELECT pool, total_bytes, total_count, peak_bytes, live_bytes FROM pools
                             WHERE pool <> 'heap' AND total_count ORDER BY pool""") == [
        ("arena", 400, 4, 100, 0), ("default", 15, 4, 15, 0), ("named", 150, 4, 150, 0)]
    assert capture.tuples("SELECT text, color FROM messages ORDER BY time_ns") == [
        ("plain", None), ("L", None), ("C", 1), ("LC", 2), ("S", None), ("LS", None), ("CS", 3), ("LCS", 4),
        ("info", None), *more_messages]
    assert capture.column("SELECT value FROM plots WHERE name = 'plot' ORDER BY time_ns") == [1, 2.5, 3.5]
    assert capture.column("SELECT frame_set FROM all_frames ORDER BY 1") == ["", "gaps", *sections, "set"]
    assert "tracy thread" in capture.column("SELECT name FROM threads")
    assert capture.query("SELECT * FROM problems") == []


def plain(*zones: tuple[str, int | None]) -> list[tuple[str, int | None, None, None]]:
    return [(name, color, None, None) for name, color in zones]


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_every_cxx_macro(memprof: Memprof, build: Builder, compiler: str) -> None:
    program = build("tracy/every_macro.cpp", *ENABLED, "-std=c++17", compiler=compiler)
    run([program], status=1)
    capture = memprof.record([program], status=7)
    transient = [zone for name in ("transient 1", "transient 2") for zone in plain(
        ("transient", None), ("transient", None), (name, None), (name, 8), (name, None))]
    assert capture.tuples(ZONES) == [
        *plain(("scoped", None), ("scoped", 1), ("scoped", None), ("scoped", 2)),
        *plain(("N", None), ("NC", 0xFF0000), ("NS", None), ("NCS", 3)),
        *plain(("named", None), ("named", 4), ("named", None), ("named", 5)),
        *plain(("named N", None), ("named NC", 6), ("named NS", None), ("named NCS", 7)),
        *transient,
        ("F name 1", None, "F text", None), ("VF name 2", None, "VF text 3.0", None),
        ("by hand", 13, None, None),
        ("renamed", 9, "text", 10), ("V name", 11, "V text", 12)]
    check_all_but_zones(capture, ("log", 5), ("sized", None), sections=("level 1", "menu"))


@pytest.mark.parametrize("compiler, language", [("gcc", "c11"), ("clang", "c11"), ("g++", "c++11")])
def test_every_c_macro(memprof: Memprof, build: Builder, compiler: str, language: str) -> None:
    program = build("tracy/every_c_macro.c", *ENABLED, f"-std={language}", compiler=compiler)
    run([program], status=1)
    capture = memprof.record([program], status=3)
    assert capture.tuples(ZONES) == [
        *plain(("unnamed", None), ("unnamed", 1), ("unnamed", None), ("unnamed", 2)),
        ("N", 5, "text", 6), ("renamed", 3, None, None), ("F name 1", None, "F text", None),
        *plain(("NCS", 4), ("by hand", 7))]
    check_all_but_zones(capture)


@pytest.mark.parametrize("source", ["every_macro.cpp", "every_c_macro.c", "opengl.cpp", "vulkan.cpp",
                                    "opencl.cpp"])
def test_nothing_is_left_without_tracy_enable(build: Builder, source: str) -> None:
    symbols = run(["nm", build(f"tracy/{source}", *STRICT, "-c")]).stdout
    assert "main" in symbols and "memprof" not in symbols


@pytest.mark.parametrize("header, source", [
    ("Tracy.hpp", "every_macro.cpp"), ("TracyC.h", "every_c_macro.c"), ("TracyOpenGL.hpp", "opengl.cpp"),
    ("TracyVulkan.hpp", "vulkan.cpp"), ("TracyOpenCL.hpp", "opencl.cpp")])
def test_the_programs_use_every_macro(header: str, source: str) -> None:
    macros = set(re.findall(r"^#define (?!MEMPROF|GL_|gl)(\w+)", (COMPAT / header).read_text(), re.MULTILINE))
    assert macros and macros <= set(re.findall(r"\w+", (PROGRAMS / "tracy" / source).read_text()))


def test_the_compat_folder_is_the_only_include_path_needed(tmp_path: Path) -> None:
    (tmp_path / "all.cpp").write_text(including("lua5.4/lua.hpp", *HEADERS))
    for flags in ((), ("-DMEMPROF_DISABLE", "-DVK_NO_PROTOTYPES")):
        run(["g++", "-std=c++11", "-fsyntax-only", *ENABLED, *flags, tmp_path / "all.cpp"])


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", [STRICT, ENABLED], ids=["disabled", "enabled"])
def test_no_warnings_in_any_standard(compiler: str, flags: tuple[str, ...]) -> None:
    fussy = (compiler, *flags, "-fsyntax-only", "-Wconversion", "-Wundef", "-Wcast-qual", "-Wformat=2")
    for standard in "c99", "c17":
        run([*fussy, f"-std={standard}", "-Wstrict-prototypes", PROGRAMS / "tracy" / "every_c_macro.c"])
    for standard in "c++11", "c++20":
        run([*fussy, f"-std={standard}", "-Wold-style-cast", "-xc++", "-"],
            input=including("lua5.4/lua.hpp", *HEADERS, PROGRAMS / "tracy" / "every_c_macro.c"))


def test_each_header_stands_alone() -> None:
    alone = [COMPAT / header for header in HEADERS if header.parent.name in ("client", "common")]
    assert len(alone) > 10
    run(["g++", "-std=c++11", "-fsyntax-only", *ENABLED, "-xc++", *alone])


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_what_engines_call_from_their_own_macros(memprof: Memprof, build: Builder, compiler: str) -> None:
    program = build("tracy/engine_wrappers.cpp", *ENABLED, "-std=c++11", compiler=compiler)
    run([program])
    capture = memprof.record([program])
    assert capture.tuples(f"""SELECT name, color, function, file, line FROM {ZONES_WITH_SOURCE}
                              ORDER BY id""") == [
        *((name, None, "update", "game.cpp", 3) for name in ("input", "physics", "physics")),
        ("think", None, "think", "ai.lua", 7),
        *(("work", color, "think", "ai.lua", 7) for color in (None, None, None, 1, 2, 3, 4, 0xFF0000))]
    assert capture.tuples("""SELECT pool, function, sum(total_count), sum(live_bytes) FROM sites
                             WHERE pool IN ('default', 'named') GROUP BY 1, 2""") == [
        ("default", "report_memory", 2, 0), ("named", "report_memory", 3, 0)]
    assert capture.tuples("SELECT context, name, depth, duration_ns FROM gpu_zones ORDER BY id") == [
        ("own back end", "input", 0, 600), ("own back end", "made now", 1, 200)]
    assert capture.value("SELECT name FROM threads WHERE id = 1") == "a name that is too long for the kernel"
    assert capture.query("SELECT * FROM problems") == []


def test_a_semicolon_can_be_left_out_as_in_earlier_versions() -> None:
    run(["gcc", "-fsyntax-only", *ENABLED, "-DMEMPROF_TRACY_SEMICOLONS", "-xc", "-"],
        input=including("TracyC.h") + 'void f(void *p) { TracyCAlloc(p, 1) TracyCMessageL("a") }')


@pytest.mark.parametrize("kind", ["lockable", "untried", "context", "c"])
def test_a_wait_for_a_lock_is_a_zone(memprof: Memprof, build: Builder, kind: str) -> None:
    program = build("tracy/locks.cpp", *ENABLED, "-std=c++17", "-pthread")
    run([program, kind])
    capture = memprof.record([program, kind])
    assert capture.tuples("""SELECT path, calls, min_ns >= 5e6, file LIKE '%locks.cpp' FROM zone_stats
                             WHERE name LIKE 'wait%' ORDER BY path""") == [
        ("reader after writer/wait for table", 1, 1, 1), ("writer after reader/wait for table", 1, 1, 1),
        ("writer after writer/wait for renamed", 1, 1, 1)]
    assert capture.column("SELECT path FROM zone_stats WHERE name = 'holding' ORDER BY path") == [
        f"{case}/holding" for case in ("reader after writer", "writer after reader", "writer after writer")]
    assert capture.query("SELECT * FROM problems") == []


def test_a_fiber_waits_for_one_on_its_own_thread(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("tracy/locks.cpp", *ENABLED, "-std=c++17", "-pthread"), "fibers"])
    assert capture.tuples("SELECT name, fiber, open, suspended_ns > 0 FROM zones") == [
        ("wait for table", "waiter", 0, 1)]
    assert capture.query("SELECT * FROM problems") == []


@pytest.mark.parametrize("version", [2, 3])
def test_opengl_es(memprof: Memprof, build: Builder, version: int) -> None:
    program = build("tracy/opengl_es.cpp", *ENABLED, f"-DES_VERSION={version}", *GL_LIBRARIES)
    capture = memprof.record([program], {**SOFTWARE_GL, "MESA_GLES_VERSION_OVERRIDE": f"{version}.0"})
    assert capture.tuples("SELECT name, depth FROM gpu_zones ORDER BY id") == [
        ("macro", 0), ("located", 1), ("named now", 2), ("gl.h", 0)]
    assert capture.column("SELECT calibrations > 0 FROM gpu_contexts") == [version > 2] * 2


@pytest.mark.parametrize("level, optimisation", [(1, "-O0"), (4, "-O2")])
def test_a_viewers_heap_blocks_move_to_its_pools(memprof: Memprof, build: Builder, level: int,
                                                 optimisation: str) -> None:
    capture = memprof.record([build("tracy/viewer.cpp", *STRICT, optimisation, f"-DTRACY_ENABLE={level}")])
    assert capture.tuples("""SELECT pool, function, total_count, total_bytes, live_bytes FROM sites
                             WHERE total_count AND (pool LIKE 'MEM%' OR function GLOB '[ar]*e*')
                               AND file LIKE '%viewer.cpp' ORDER BY 1, 2""") == [
        ("MEM_ALIGNED", "allocate_aligned", 10, 20000, 0), ("MEM_IMAGE", "allocate_plain", 10, 4000000, 0),
        ("MEM_IMAGE", "resize", 10, 5000000, 0), ("MEM_VERTEX", "allocate_aligned", 10, 300000, 0),
        ("MEM_VOLUME", "allocate_aligned", 10, 1000, 1000)]
    assert 500000 < capture.value("SELECT peak_bytes FROM capture") < 600000
    assert capture.tuples("SELECT path, calls, alloc_count FROM zone_stats ORDER BY path") == [
        ("FTM_FRAME", 10, 20), ("FTM_FRAME/FTM_RENDER", 10, 30)]
    assert capture.column("SELECT text FROM messages ORDER BY time_ns") == ["starting", "frames: 10"]
    assert capture.query("SELECT * FROM problems") == []


def test_every_opengl_macro(memprof: Memprof, build: Builder) -> None:
    program = build("tracy/opengl.cpp", *ENABLED, *GL_LIBRARIES)
    run([program], SOFTWARE_GL)
    capture = memprof.record([program], SOFTWARE_GL)
    assert capture.tuples(GPU_ZONES) == EXPECTED_GPU_ZONES
    assert capture.column("SELECT DISTINCT kind FROM leaks WHERE pool = 'memprof'") == ["reachable"]


@pytest.mark.parametrize("flags", [(), ("-DTRACY_VK_USE_SYMBOL_TABLE",)])
def test_every_vulkan_macro(memprof: Memprof, build: Builder, flags: tuple[str, ...]) -> None:
    program = build("tracy/vulkan.cpp", *ENABLED, *flags, "-lvulkan")
    run([program], lavapipe())
    capture = memprof.record([program], lavapipe())
    assert "Validation" not in capture.result.stdout
    assert capture.tuples(GPU_ZONES) == EXPECTED_GPU_ZONES
    assert capture.column("SELECT count(*) FROM gpu_zones GROUP BY context_id") == [10, 10, 10]


def test_every_opencl_macro(memprof: Memprof, build: Builder) -> None:
    program = build("tracy/opencl.cpp", *ENABLED)
    run([program])
    capture = memprof.record([program])
    assert capture.tuples("SELECT context, name, color, duration_ns FROM gpu_zones ORDER BY id") == [
        ("queue", "plain", None, 10), ("queue", "C", 1, 20), ("queue", "named CS", 4, 10)]
    assert capture.tuples("SELECT kind, sum(count) FROM problems GROUP BY kind") == [("gpu_zone_lost", 3)]
