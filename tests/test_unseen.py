"""Code that does not bind to the shim by itself is hooked anyway."""
from pathlib import Path

import pytest

from support import Builder, Capture, Memprof

JEMALLOC = "libjemalloc.so.2"


def plugin(build: Builder, *flags: str) -> Path:
    dependency = build.library("hooks/plugin.cpp", "-DDEPENDENCY", name="libdependency.so")
    return build.library("hooks/plugin.cpp", "-Wl,--no-as-needed", dependency, *flags)


def host_beside(build: Builder, library: Path) -> Path:
    """It finds the library by its own RUNPATH, which only works if the loader sees it as the caller."""
    return build("hooks/plugin_host.c", f"-Wl,--enable-new-dtags,-rpath,{library.parent}")


def lost_sizes(capture: Capture) -> list[int]:
    return capture.column("""SELECT DISTINCT size FROM allocations WHERE kind IN ('lost', 'indirect')
                             ORDER BY size""")


def problems(capture: Capture) -> list[str]:
    return capture.column("SELECT DISTINCT kind FROM problems")


@pytest.mark.parametrize("way, allocator",
                         [("now", None), ("lazy", None), ("base", None), ("lazy", JEMALLOC)])
def test_a_deeply_bound_library_is_seen(memprof: Memprof, build: Builder, way: str,
                                        allocator: str | None) -> None:
    library = plugin(build, *([f"-l:{allocator}"] if allocator else []))
    capture = memprof.record([host_beside(build, library), library.name, way],
                             libraries=[allocator] if allocator else [])
    assert problems(capture) == []
    assert capture.tuples("""SELECT size, function, free_ns IS NULL FROM allocations
                             WHERE size IN (111, 222, 333, 444, 640) AND function NOT LIKE '%dl%'
                             ORDER BY size""") == [
        (111, "leak_in_constructor", 1), (222, "main", 1), (333, "main", 0), (444, "plugin_run", 1),
        (640, "leak_in_dependency", 1)]
    assert lost_sizes(capture) == [111, 444, 640]


@pytest.mark.parametrize("way, linked, preloaded", [
    ("namespace", [], []),
    ("now", [], [JEMALLOC]),
    ("now", ["-lmimalloc"], []),
], ids=["dlmopen", "glibc-under-jemalloc", "its-own-allocator"])
def test_a_library_with_another_allocator_is_seen(memprof: Memprof, build: Builder, way: str,
                                                  linked: list[str], preloaded: list[str]) -> None:
    library = plugin(build, *linked)
    capture = memprof.record([host_beside(build, library), library, way, "apart"], libraries=preloaded)
    assert problems(capture) == []
    assert lost_sizes(capture) == [111, 444, 640]


def test_a_real_library_that_is_deeply_bound(memprof: Memprof) -> None:
    script = """import ctypes, os
ctypes.CDLL('libpng16.so.16', os.RTLD_DEEPBIND).png_create_read_struct(b'1.6.0', None, None, None)"""
    capture = memprof.record(["/usr/bin/python3", "-c", script])
    assert problems(capture) == []
    assert capture.value("SELECT sum(blocks) FROM leaks WHERE callstack LIKE '%png%'") == 1


@pytest.mark.parametrize("flags", [[], ["-fno-exceptions", "-Wl,--as-needed"]],
                         ids=["exported", "not-exported"])
def test_an_operator_new_that_bypasses_malloc_is_counted(memprof: Memprof, build: Builder,
                                                         flags: list[str]) -> None:
    capture = memprof.record([build("hooks/replaced_new.cpp", "-O0", *flags)])
    assert problems(capture) == []
    assert capture.value("SELECT count(*) FROM allocations WHERE size = 1") == 10


@pytest.mark.parametrize("flag", ["-g", "-g0"])
def test_one_that_is_inlined_is_reported(memprof: Memprof, build: Builder, flag: str) -> None:
    capture = memprof.record([build("hooks/replaced_new.cpp", "-O3", "-fno-exceptions", flag)])
    assert "inlined" in capture.value("SELECT detail FROM problems WHERE kind = 'own_allocator'")


@pytest.mark.parametrize("flags", [["-DFORWARD_TO=malloc"], ["-DFORWARD_TO=malloc", "-fno-plt"],
                                   ["-DFORWARD_TO=g_slice_alloc", "-lglib-2.0"]], ids=" ".join)
def test_an_operator_new_that_forwards_is_counted(memprof: Memprof, build: Builder, flags: list[str]) -> None:
    capture = memprof.record([build("hooks/replaced_new.cpp", *flags)], {"G_SLICE": "always-malloc"})
    assert problems(capture) == []
    assert capture.value("SELECT count(*) FROM allocations WHERE size = 1") == 10
