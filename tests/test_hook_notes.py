"""What the hooks tell beside blocks: the stacks of frees, and a program's own suppressions."""
import pytest

from support import Builder, Capture, Memprof

SOURCE = "hooks/built_in_suppressions.c"
TEXT = "".join(f"leak:accepted_{i}\n" for i in range(1000))
FREES = "SELECT free_function FROM allocations WHERE size BETWEEN 7001 AND 7005 ORDER BY size"


def suppressions(capture: Capture) -> list[str]:
    return capture.column("SELECT text FROM built_in_suppressions")


@pytest.mark.parametrize("options", [[], ["--allocator", "jemalloc"], ["--sample", "1"]], ids=" ".join)
def test_every_way_to_free_has_a_stack(memprof: Memprof, build: Builder, options: list[str]) -> None:
    capture = memprof.run([build("hooks/free_stacks.cpp")], "--free-stacks", *options)
    assert capture.column(FREES) == [
        "by_free", "by_delete", "by_dallocx", "by_track_free", "by_track_discard"]


def test_frees_have_no_stack_by_default(memprof: Memprof, build: Builder) -> None:
    assert memprof.record([build("hooks/free_stacks.cpp")]).column(FREES) == [None] * 5


@pytest.mark.parametrize("ending", ["return", "_exit", "child"])
@pytest.mark.parametrize("flags", [[], ["-no-pie"], ["-rdynamic", "-s"]], ids=" ".join)
def test_an_executables_suppressions(memprof: Memprof, build: Builder, flags: list[str], ending: str) -> None:
    assert suppressions(memprof.record([build(SOURCE, *flags), ending])) == [TEXT]


def test_a_librarys_suppressions(memprof: Memprof, build: Builder) -> None:
    library, bare = build.library(SOURCE, "-DLIBRARY"), build(SOURCE, "-DBARE")
    assert suppressions(memprof.record([bare, "return"])) == []
    assert suppressions(memprof.record([bare, "return"], libraries=[library])) == [TEXT]
    assert suppressions(memprof.record([bare, "return", library])) == [TEXT]
    assert suppressions(memprof.record([bare, "unload", library])) == []
