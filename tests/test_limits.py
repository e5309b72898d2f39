"""Limits and sandboxes: the program does what it would do alone, and is recorded wherever that can be."""
import itertools
import os
import resource
import shutil
import signal
from pathlib import Path

import pytest

from support import Argument, Builder, Capture, Memprof, Result, run, started, wait_until
from support.scripted import blocks, unshared

WAYS = ["preload", "run"]
LOCK_LIMIT_BYTES = 8 << 20

# `ulimit -u` counts all of a user's threads, so each run has a user that nobody else has.
users = itertools.count(100000 + os.getpid() % 10000 * 100)


def as_new_user(*limits: str) -> list[Argument]:
    if run(["setpriv", "--reuid", 100000, "true"], status=None).returncode:
        pytest.skip("only root can become another user")
    user = next(users)
    return ["setpriv", "--reuid", user, "--regid", user, "--clear-groups", "prlimit", *limits]


def record(memprof: Memprof, way: str, outer: list[Argument], argv: list[Argument]) -> tuple[Capture, Result]:
    """`outer` is a launcher that memprof runs under too."""
    capture = memprof.new_capture()
    capture.path.parent.chmod(0o777)
    inner: list[Argument] = [memprof.cli, "run", "-q", "-o", capture.path, "--"] if way == "run" else [
        "env", *(f"{name}={value}" for name, value in memprof.preload(capture.path).items())]
    return capture, run([*outer, *inner, *argv], status=None)


def check_recorded(capture: Capture, result: Result, leaks: int) -> None:
    assert (result.returncode, result.stderr) == (0, "")
    assert capture.finished().value("SELECT state FROM capture") == "complete"
    assert blocks(capture, "leak_here") == (leaks, leaks)


def check_refused(way: str, capture: Capture, result: Result, reason: str) -> None:
    assert result.returncode == (2 if way == "run" else 0)
    assert reason in result.stderr and result.stderr.count("\n") == 1
    assert not capture.path.exists()


@pytest.fixture
def limits(moved: Memprof, build: Builder) -> Path:
    return Path(shutil.copy(build("limits.c", "-pthread"), moved.prefix))


@pytest.mark.parametrize("way", WAYS)
def test_the_program_uses_up_the_limit_on_threads(moved: Memprof, limits: Path, way: str) -> None:
    capture, result = record(moved, way, as_new_user("--nproc=30"), [limits, "threads"])
    check_recorded(capture, result, 7)


@pytest.mark.parametrize("way", WAYS)
def test_every_tight_limit_on_threads(moved: Memprof, limits: Path, way: str) -> None:
    recorded = []
    for limit in range(1, 16):
        capture, result = record(moved, way, as_new_user(f"--nproc={limit}"), [limits])
        if result.stderr:
            check_refused(way, capture, result, "ulimit -u")
        else:
            check_recorded(capture, result, 7)
        recorded.append(not result.stderr)
    assert not recorded[0] and recorded[-1]


@pytest.mark.unsanitized
@pytest.mark.parametrize("limit", ["--stack=40000:", "--stack=1000000000 --as=4000000000"])
def test_the_collectors_stacks_are_not_the_programs(memprof: Memprof, scripted: Path, limit: str) -> None:
    check_recorded(*record(memprof, "preload", ["prlimit", *limit.split()], [scripted, "leak=7"]), 7)


@pytest.mark.parametrize("steps", ["C work", "CF work U", "work CF C work", "F work C", "CFO work", "O",
                                   "large CF work", "large C F"])
def test_locking_all_memory(moved: Memprof, limits: Path, steps: str) -> None:
    if resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] in range(LOCK_LIMIT_BYTES):
        pytest.skip("the limit on locked memory is lower than usual")
    limit = f"--memlock={LOCK_LIMIT_BYTES}"
    limited: list[Argument] = as_new_user(limit) if os.geteuid() == 0 else ["prlimit", limit]
    limited += ["env", "MALLOC_ARENA_MAX=1"]
    capture, result = record(moved, "preload", limited, [limits, *steps.split()])
    assert result.stdout == run([*limited, limits, *steps.split()]).stdout
    check_recorded(capture, result, 7)
    assert blocks(capture, "churn_here") == (100000 * steps.count("work"), 0)


@pytest.mark.parametrize("way", WAYS)
def test_an_empty_dev(memprof: Memprof, scripted: Path, way: str) -> None:
    outer: list[Argument] = [*unshared("--mount"), "sh", "-c", 'mount -t tmpfs none /dev && exec "$@"', "sh"]
    check_recorded(*record(memprof, way, outer, ["sh", "-c", f"{scripted} leak=3; {scripted} leak=4"]), 7)


@pytest.mark.parametrize("changes_user", [False, True])
def test_sigkill_to_run_ends_the_program(moved: Memprof, scripted: Path, changes_user: bool) -> None:
    capture, program = moved.new_capture(), shutil.copy(scripted, moved.prefix)
    launcher = as_new_user("--core=0") if changes_user else []
    with started([moved.cli, "run", "-o", capture.path, *launcher, program, "leak=7", "wait"]) as runner:
        assert runner.stdout and runner.stdout.readline() == "waiting\n"
        runner.send_signal(signal.SIGKILL)
        wait_until(lambda: capture.sqlite("SELECT state FROM capture") == [{"state": "complete"}])
    assert blocks(capture, "leak_here") == (7, 7)
    assert capture.value("SELECT ending FROM processes ORDER BY id DESC LIMIT 1") != "exit"


@pytest.fixture(scope="module")
def sandbox(build: Builder) -> Path:
    return build("sandbox.c", "-pthread")


@pytest.mark.parametrize("call", ["prctl", "ptrace", "process_vm_readv", "mincore", "get_robust_list",
                                  "pidfd_open", "close_range", "pipe2", "fchown"])
def test_a_filter_that_kills_for_a_call_that_memprof_can_spare(memprof: Memprof, sandbox: Path,
                                                               scripted: Path, call: str) -> None:
    forks = "leak=3" if call == "pipe2" else "children=3"  # that step needs a pipe
    argv: list[Argument] = [scripted, "leak=4", "threads=3", forks, "busy_threads=1", "sleep=30"]
    for way in WAYS:
        check_recorded(*record(memprof, way, [sandbox, call], argv), 10)
    # A launcher sets it, or the program itself.
    check_recorded(*record(memprof, "preload", [], [sandbox, call, *argv]), 10)
    check_recorded(*record(memprof, "preload", [], [sandbox, call]), 10)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("call", ["socketpair", "memfd_create", "mremap"])
def test_a_filter_that_kills_for_a_call_that_memprof_needs(memprof: Memprof, sandbox: Path, scripted: Path,
                                                           call: str, way: str) -> None:
    capture, result = record(memprof, way, [sandbox, call], ["sh", "-c", f"{scripted} threads=3"])
    check_refused(way, capture, result, f"a seccomp filter kills for {call}")


def test_a_signal_gives_verdicts_under_systemds_usual_filter(memprof: Memprof, sandbox: Path,
                                                             scripted: Path) -> None:
    capture = memprof.new_capture()
    run([sandbox, "ptrace", sandbox, "mincore", memprof.cli, "run", "-o", capture.path,
         scripted, "leak=4", "raise=15"], status=-15)
    assert capture.tuples("SELECT kind, blocks FROM leaks WHERE function = 'leak_here'") == [("lost", 4)]


@pytest.mark.parametrize("call", ["socket", "connect", "mremap"])
def test_a_filter_that_is_set_before_an_exec(memprof: Memprof, sandbox: Path, scripted: Path,
                                             call: str) -> None:
    capture = memprof.run([sandbox, call, scripted, "leak=4", "threads=2"])
    assert capture.column("SELECT kind FROM problems") == ["unprofiled"]


def test_a_later_filter_that_kills_for_what_new_threads_need(memprof: Memprof, sandbox: Path) -> None:
    assert blocks(memprof.run([sandbox, "tgkill"]), "leak_here") == (10, 10)
    capture = memprof.run([sandbox, "mremap"])
    assert blocks(capture, "leak_here") == (4, 4)
    assert capture.value("SELECT lost_events FROM capture") >= 6


@pytest.mark.parametrize("call", ["socket", "connect"])
def test_a_filter_that_keeps_other_programs_from_joining(memprof: Memprof, sandbox: Path, scripted: Path,
                                                         call: str) -> None:
    check_recorded(*record(memprof, "preload", [sandbox, call], [scripted, "leak=4", "children=3"]), 7)
    capture, result = record(memprof, "preload", [sandbox, call], ["env", scripted, "leak=4"])
    check_recorded(capture, result, 0)
    assert capture.column("SELECT kind FROM problems") == ["unprofiled"]
    check_refused("run", *record(memprof, "run", [sandbox, call], [scripted]), "LD_PRELOAD alone")
