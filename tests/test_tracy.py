"""The Tracy-compatible headers."""
import re
from pathlib import Path

import pytest

from support import PROGRAMS, ROOT, Builder, Capture, Memprof, run
from support.graphics import GL_LIBRARIES, SOFTWARE_GL, lavapipe

COMPAT = ROOT / "include" / "memprof" / "compat"
STRICT = (f"-I{COMPAT}", "-O0", "-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Werror")
ENABLED = (*STRICT, "-DTRACY_ENABLE")
ZONES = "SELECT name, color, text, value FROM zones ORDER BY id"
GPU_ZONES = "SELECT DISTINCT context, name, depth, color FROM gpu_zones ORDER BY depth"
EXPECTED_GPU_ZONES = [("queue", name, depth, color) for depth, (name, color) in enumerate([
    ("plain", None), ("C", 1), ("S", None), ("CS", 2), ("named", None), ("named C", 3), ("named S", None),
    ("named CS", 4), ("transient", None), ("transient S", None)])]


def check_all_but_zones(capture: Capture, *more_messages: tuple[str, int | None]) -> None:
    assert capture.tuples("""SELECT pool, total_bytes, total_count, peak_bytes, live_bytes FROM pools
                             WHERE pool <> 'heap' AND total_count ORDER BY pool""") == [
        ("arena", 400, 4, 100, 0), ("default", 15, 4, 15, 0), ("named", 150, 4, 150, 0)]
    assert capture.tuples("SELECT text, color FROM messages ORDER BY time_ns") == [
        ("plain", None), ("L", None), ("C", 1), ("LC", 2), ("S", None), ("LS", None), ("CS", 3), ("LCS", 4),
        ("info", None), *more_messages]
    assert capture.column("SELECT value FROM plots WHERE name = 'plot' ORDER BY time_ns") == [1, 2.5, 3.5]
    assert capture.column("SELECT frame_set FROM all_frames ORDER BY 1") == ["", "gaps", "set"]
    assert capture.column("SELECT name FROM threads") == ["tracy thread"]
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
    check_all_but_zones(capture, ("log", 5), ("sized", None))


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


@pytest.mark.parametrize("source", ["every_macro.cpp", "every_c_macro.c", "opengl.cpp", "vulkan.cpp"])
def test_nothing_is_left_without_tracy_enable(build: Builder, source: str) -> None:
    symbols = run(["nm", build(f"tracy/{source}", *STRICT, "-c")]).stdout
    assert "main" in symbols and "memprof" not in symbols


@pytest.mark.parametrize("header, source", [
    ("Tracy.hpp", "every_macro.cpp"), ("TracyC.h", "every_c_macro.c"), ("TracyOpenGL.hpp", "opengl.cpp"),
    ("TracyVulkan.hpp", "vulkan.cpp")])
def test_the_programs_use_every_macro(header: str, source: str) -> None:
    macros = set(re.findall(r"^#define (?!MEMPROF)(\w+)", (COMPAT / header).read_text(), re.MULTILINE))
    assert macros and macros <= set(re.findall(r"\w+", (PROGRAMS / "tracy" / source).read_text()))


def test_the_compat_folder_is_the_only_include_path_needed(tmp_path: Path) -> None:
    headers = [path.relative_to(COMPAT) for path in COMPAT.rglob("Tracy*")]
    assert len(headers) == 8
    (tmp_path / "all.cpp").write_text("".join(f'#include "{header}"\n' for header in headers))
    for flags in ((), ("-DMEMPROF_DISABLE", "-DVK_NO_PROTOTYPES")):
        run(["g++", "-std=c++11", "-fsyntax-only", *ENABLED, *flags, tmp_path / "all.cpp"])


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
    assert memprof.record([program], SOFTWARE_GL).tuples(GPU_ZONES) == EXPECTED_GPU_ZONES


@pytest.mark.parametrize("flags", [(), ("-DTRACY_VK_USE_SYMBOL_TABLE",)])
def test_every_vulkan_macro(memprof: Memprof, build: Builder, flags: tuple[str, ...]) -> None:
    program = build("tracy/vulkan.cpp", *ENABLED, *flags, "-lvulkan")
    run([program], lavapipe())
    capture = memprof.record([program], lavapipe())
    assert "Validation" not in capture.result.stdout
    assert capture.tuples(GPU_ZONES) == EXPECTED_GPU_ZONES
    assert capture.column("SELECT count(*) FROM gpu_zones GROUP BY context_id") == [10, 10, 10]
