"""The shim changes nothing for the program: not what it loads or finds, and not whether it crashes."""
from pathlib import Path

import pytest

from support import PROGRAMS, Argument, Builder, Memprof, run
from test_known_answers import check_answer
from test_whole_stacks import functions_by_size, x86_only

LINK_ALL = "-Wl,--no-as-needed"
# jemalloc's thread-local variables need room that the loader does not keep by default.
ROOM_FOR_JEMALLOC = {"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=16384"}


@pytest.mark.parametrize("flag", ["-Wl,-z,lazy", "-Wl,-z,now", "-no-pie"])
@pytest.mark.parametrize("libraries", [[], ["-ljemalloc"]], ids=["glibc", "jemalloc"])
def test_only_the_shim_is_added(memprof: Memprof, build: Builder, flag: str, libraries: list[str]) -> None:
    library = build.library("guest/surroundings.c", "-Dmain=unused", "-Wl,-z,now")
    program = build("guest/surroundings.c", flag, LINK_ALL, library, *libraries)
    recorded = memprof.record([program]).result.stdout.splitlines()
    recorded.remove(str(memprof.shim))
    assert sorted(recorded) == sorted(run([program]).stdout.splitlines())
    assert ("mallocx 1 1 1" if libraries else "mallocx 0 0 0") in recorded


def test_a_plugin_gets_the_liblzma_that_it_ships(memprof: Memprof, build: Builder) -> None:
    lzma = build.library("guest/plugin.c", "-DLZMA", "-Wl,-soname,liblzma.so.5", name="liblzma.so.5")
    plugin = build.library("guest/plugin.c", "-DON_LZMA", lzma, f"-Wl,-rpath,{lzma.parent}")
    capture = memprof.record([build("guest/plugin.c"), plugin])
    assert capture.column("SELECT function FROM allocations WHERE size = 15209") == ["leak_here"] * 3


@pytest.mark.parametrize("is_linked", [False, True], ids=["opened", "linked"])
@pytest.mark.parametrize("allocator", ["glibc", "tcmalloc", "jemalloc"])
def test_a_plugin_on_jemalloc_is_counted(memprof: Memprof, build: Builder, allocator: str,
                                         is_linked: bool) -> None:
    plugin = build.library("guest/plugin.c", "-DON_JEMALLOC", "-ljemalloc")
    argv = [build("guest/plugin.c", LINK_ALL, plugin)] if is_linked else [build("guest/plugin.c"), plugin]
    capture = memprof.run(argv, "--allocator", allocator, env=ROOM_FOR_JEMALLOC)
    problems = capture.tuples("SELECT kind, detail FROM problems")
    sizes = capture.column("SELECT size FROM allocations WHERE function = 'start' ORDER BY size")
    assert (problems, sizes) == ([], [1, 100, 101, 5000])


def test_a_jemalloc_that_nobody_calls_is_no_problem(memprof: Memprof, build: Builder) -> None:
    plugin = build.library("guest/plugin.c", "-DIDLE", LINK_ALL, "-ljemalloc")
    capture = memprof.record([build("guest/plugin.c"), plugin], ROOM_FOR_JEMALLOC)
    assert capture.query("SELECT * FROM problems") == []


@pytest.mark.parametrize("flags", [["-Wl,-z,lazy"], ["-Wl,-z,now"], ["-no-pie", "-fno-pie"]], ids=" ".join)
def test_an_allocators_own_strdup_is_counted(memprof: Memprof, build: Builder, flags: list[str]) -> None:
    source = PROGRAMS / "known" / "string_copies.c"
    allocator = build.library("guest/own_strdup.c", "-fno-builtin")
    check_answer(memprof.record([build(source, *flags)], libraries=[allocator]), source)


@pytest.mark.parametrize("options", [[], ["--sample", "1"]], ids=" ".join)
def test_unloads_are_seen_when_the_executable_has_a_copy_of_r_debug(memprof: Memprof, build: Builder,
                                                                    options: list[Argument]) -> None:
    source = Path("known/dl_same_address.c")
    plugins = [build.library(source, f"-DPLUGIN_{name}", name=f"{name}.so") for name in "AB"]
    capture = memprof.run([build(source, "-DREADS_R_DEBUG", "-no-pie", "-fno-pie"), *plugins], *options)
    assert capture.tuples("""SELECT DISTINCT size, function FROM allocations WHERE size IN (38011, 38039)
                             ORDER BY size""") == [(38011, "plugin_a_leak"), (38039, "plugin_b_leak")]


@x86_only
@pytest.mark.parametrize("seed, options", [*((seed, []) for seed in range(8)), (8, ["--no-callers"]),
                                           (9, ["--free-stacks"])], ids=str)
def test_walks_keep_out_of_memory_that_has_been_taken_away(memprof: Memprof, build: Builder, seed: int,
                                                           options: list[Argument]) -> None:
    capture = memprof.run([build("stacks/revoked.c", "-pthread", "-Wl,-z,now"), seed], *options)
    assert capture.value("SELECT sum(total_count) FROM sites WHERE function = 'allocate'") == int(
        capture.result.stdout)
    if not options:
        stacks = functions_by_size(capture)[7302]
        assert len(stacks) == 2 and all("thread_main" in names and not is_cut for names, is_cut in stacks)
