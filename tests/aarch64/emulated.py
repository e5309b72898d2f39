"""memprof for aarch64, under qemu-user. scripts/cross-aarch64.sh builds it and runs these tests."""
import shutil
from pathlib import Path

import pytest

from support import PROGRAMS, ROOT, Argument, Builder, Capture, Memprof, run
from support.allocators import ENGINE_SITES, TRACK_ENGINE, problems, tracked_sites, work_totals
from test_whole_stacks import functions_by_size

BUILD = ROOT / "build-aarch64"
COMPILER = "aarch64-linux-gnu-gcc"
CXX_COMPILER = "aarch64-linux-gnu-g++"
OWN_HEAP = PROGRAMS / "allocators/own_heap.cpp"
# This processor has pointer authentication. The emulator's own algorithm is much faster than Arm's.
EMULATOR: list[Argument] = ["qemu-aarch64", "-cpu", "max,pauth-impdef=on", "-L", BUILD / "sysroot"]

CALLERS = {7401: ["left", "main"], 7402: ["right", "main"], 7403: ["with_alloca", "main"],
           7404: ["with_huge_frame", "main"], 7405: ["compare", "through_libc", "main"],
           7406: ["handler", "signalled", "main"], 7407: ["thread_main"], 7408: ["left"]}


@pytest.fixture(scope="module")
def emulated(tmp_path_factory: pytest.TempPathFactory) -> Memprof:
    """An install whose programs are scripts that start the emulator, since the kernel cannot run them."""
    prefix = tmp_path_factory.mktemp("prefix")
    run(["cmake", "--install", BUILD, "--prefix", prefix])
    for program in prefix / "bin/memprof", prefix / "lib/memprof/collector", prefix / "lib/memprof/full":
        words = [shutil.which(str(EMULATOR[0])), *EMULATOR[1:], program.rename(f"{program}.aarch64")]
        program.write_text("#!/bin/sh\nexec " + "".join(f"'{word}' " for word in words) + '"$@"\n')
        program.chmod(0o755)
    return Memprof(prefix, tmp_path_factory.mktemp("captures"))


def record(memprof: Memprof, program: Path, *arguments: str, **options: str) -> Capture:
    capture = memprof.new_capture()
    variables = [word for name, value in memprof.preload(capture.path).items()
                 for word in ("-E", f"{name}={value}")]
    capture.result = run([*EMULATOR, *variables, program, *arguments], options)
    assert capture.finished().tuples("SELECT state, lost_events FROM capture") == [("complete", 0)]
    return capture


def test_the_example_has_its_pools_and_its_leak(emulated: Memprof) -> None:
    capture = record(emulated, BUILD / "bin/example-engine")
    assert "image" in emulated.command("pools", capture.path).stdout
    assert "make_thumbnail" in emulated.command("leaks", capture.path).stdout


@pytest.mark.parametrize("flags", [
    "-mbranch-protection=none",
    "-mbranch-protection=standard",
    "-mbranch-protection=standard -O0",
    "-mbranch-protection=pac-ret+leaf+b-key -fomit-frame-pointer",
])
def test_stacks_are_whole(emulated: Memprof, build: Builder, flags: str) -> None:
    program = build("stacks/signed_returns.c", "-pthread", *flags.split(), compiler=COMPILER)
    capture = record(emulated, program, MEMPROF_CHECK_STACKS="1")
    assert "omit" in flags or ("signed" in capture.result.stdout) == ("none" not in flags)
    stacks = functions_by_size(capture)
    known = {name for callers in CALLERS.values() for name in callers}
    for size, callers in CALLERS.items():
        ((functions, is_cut),) = stacks[size]
        assert functions[0] == "leaf" and not is_cut, (size, functions)
        assert [name for name in functions if name in known] == callers


def test_signed_frame_pointers_stand_in_for_unwind_tables(emulated: Memprof, build: Builder) -> None:
    program = build("stacks/signed_returns.c", "-pthread", "-mbranch-protection=standard",
                    "-fno-asynchronous-unwind-tables", "-fno-unwind-tables", compiler=COMPILER)
    stacks = functions_by_size(record(emulated, program))
    for size in 7401, 7402, 7403:
        ((functions, _),) = stacks[size]
        assert list(functions[:3]) == ["leaf", *CALLERS[size]]


def test_a_linked_jemalloc_has_the_totals_of_the_shared_allocator(emulated: Memprof, build: Builder) -> None:
    archive = BUILD / "sysroot/usr/lib/aarch64-linux-gnu/libjemalloc_pic.a"
    builds: list[list[Argument]] = [[], [archive], ["-DMALLOC", OWN_HEAP],
                                    ["-mbranch-protection=standard", OWN_HEAP]]
    shared, *others = (
        record(emulated, build("allocators/workload.cpp", "-DOPERATORS", *flags, compiler=CXX_COMPILER))
        for flags in builds)
    for capture in others:
        assert problems(capture) == []
        assert work_totals(capture) == work_totals(shared) != []


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-mbranch-protection=standard"])
def test_an_engines_allocators_are_tracked(emulated: Memprof, build: Builder, flags: str) -> None:
    program = build("allocators/engine.cpp", flags, compiler=CXX_COMPILER)
    capture = record(emulated, program, MEMPROF_TRACK=TRACK_ENGINE, MEMPROF_FRAME_ON="present")
    assert capture.result.stdout == run([*EMULATOR, program]).stdout
    assert (problems(capture), tracked_sites(capture)) == ([], ENGINE_SITES)
    assert capture.value("SELECT max(frame) FROM allocations") == 5


@pytest.mark.parametrize("scenario, pools", [("pools", "image audio heap image audio heap"),
                                             ("resumed_twice", "image image image"),
                                             ("started_then_jumps", "heap image")])
def test_pool_scopes_follow_fibers(emulated: Memprof, build: Builder, scenario: str, pools: str) -> None:
    program = build("fibers/scenarios.c", "-pthread", "-mbranch-protection=standard", compiler=COMPILER)
    capture = record(emulated, program, scenario)
    assert capture.column("SELECT pool FROM allocations WHERE size BETWEEN 1001 AND 1009"
                          " ORDER BY size") == pools.split()


def test_zones_follow_fibers(emulated: Memprof, build: Builder) -> None:
    capture = record(emulated, build("fibers/scenarios.c", "-pthread", compiler=COMPILER), "loading")
    assert capture.tuples("SELECT path, open, suspended_ns > 0 FROM zones ORDER BY id") == [
        ("schedule", 0, 1), ("load", 0, 1), ("load/read", 0, 1), ("load/decode", 0, 0)]


def test_a_context_that_is_restored_by_hand(emulated: Memprof, build: Builder) -> None:
    capture = record(emulated, build("fibers/restored_by_hand.c", compiler=COMPILER))
    assert capture.column("SELECT zone FROM allocations WHERE size = 1001") == ["main"]
