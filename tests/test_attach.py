"""`memprof attach` records a running process, and `memprof stop` ends a recording."""
import contextlib
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support import Builder, Capture, Memprof, run, started, wait_until
from support.scripted import blocks, collector_pid, unshared
from support.service import Service, attached, serving

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="attaching works only on x86-64")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can read a filter or change its user")

NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}
ALLOCATORS = {"glibc": "", "jemalloc": "libjemalloc.so.2", "mimalloc": "libmimalloc.so",
              "tcmalloc": "libtcmalloc_minimal.so.4"}
BUSY = ["allocate", "calculate", "load", "sleep", "epoll", "idle", "write", "signals", "zones", "fork"]
SYS_MREMAP, SYS_PRCTL, SYS_MOUNT = 25, 157, 165


@pytest.fixture(scope="module")
def program(build: Builder) -> Path:
    return build("service.c", "-pthread")


def check_sound(capture: Capture) -> None:
    assert capture.tuples("SELECT state, lost_events FROM capture") == [("complete", 0)]
    assert capture.query("SELECT * FROM problems") == []


def check_refused(memprof: Memprof, pid: int, *words: str, **options: object) -> None:
    capture = memprof.new_capture()
    capture.path.parent.chmod(0o777)
    (line,) = memprof.command("attach", pid, "-o", capture.path, status=2, **options).stderr.splitlines()
    assert all(word in line for word in words), line
    assert not capture.path.exists()


def find_collector(command: subprocess.Popen[str], pid: int) -> int:
    """The collector that attaches to `pid`, as soon as it runs; or 0 if the command has ended."""
    while command.poll() is None:
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with contextlib.suppress(OSError):
                if re.fullmatch(f".*/memprof/collector\0.*\0{pid}\0", path.read_text(errors="replace")):
                    return int(path.parent.name)
    return 0


def kill(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        if pid:
            os.kill(pid, signal.SIGKILL)


def libc_code(service: Service) -> bytes:
    (line,) = [line for line in service.read("maps").splitlines() if "r-xp" in line and "/libc.so" in line]
    start, end = (int(address, 16) for address in line.split()[0].split("-"))
    with open(f"/proc/{service.pid}/mem", "rb") as memory:
        # The padding at the end may hold the code that calls functions for the collector.
        return os.pread(memory.fileno(), end - start - 512, start)


@pytest.mark.parametrize("allocator", ALLOCATORS.values(), ids=ALLOCATORS)
def test_counts_and_verdicts(memprof: Memprof, program: Path, allocator: str) -> None:
    with serving([program, "sleep"], {"LD_PRELOAD": allocator}) as service:
        service.do("leak 50", "hold 20")
        with attached(memprof, service.pid) as capture:
            service.do("release 15", "leak 7", "churn 100000", "hold 9", "release 4")
        service.do("leak 100")
    check_sound(capture)
    assert blocks(capture, "leak_here") == (7, 7)
    assert blocks(capture, "churn_here") == (100_000, 0)
    assert blocks(capture, "hold_here") == (9, 5)
    lost = dict(capture.tuples("SELECT function, blocks FROM leaks WHERE kind IN ('lost', 'indirect')"))
    # Other allocators keep pointers to blocks that they have given out, in what might be older blocks.
    assert "hold_here" not in lost if allocator else lost == {"leak_here": 7}
    assert "before memprof attached" in memprof.command("report", capture.path).stdout + capture.result.stderr
    assert "main" in capture.value("SELECT callers FROM allocations WHERE function = 'leak_here' LIMIT 1")


def test_a_detach_leaves_only_the_shims_code(memprof: Memprof, program: Path) -> None:
    def traces() -> list[object]:
        return [libc_code(service), service.status("SigCgt"), service.status("SigBlk"),
                service.status("Threads"), service.status("TracerPid"), os.listdir(f"/proc/{service.pid}/fd")]

    with serving([program]) as service:
        before = traces()
        with attached(memprof, service.pid):
            assert libc_code(service) != before[0]
        assert traces() == before
        mappings = service.read("maps")
        assert "/memfd:memprof" not in mappings
        with attached(memprof, service.pid):
            service.do("churn 1000")
        assert service.read("maps") == mappings


def test_zones_and_pools_in_each_attach(memprof: Memprof, program: Path) -> None:
    with serving([program, "zones"]) as service:
        for count in 3, 5:
            service.do("image")
            with attached(memprof, service.pid) as capture:
                service.do(*["image"] * count)
            check_sound(capture)
            assert capture.value("SELECT live_count FROM pools WHERE pool = 'image'") == count
            assert capture.value("SELECT count(*) FROM zones WHERE name = 'load'") == count
            assert set(capture.column("SELECT name FROM zones")) <= {"load", "background"}


def test_later_libraries_and_children(memprof: Memprof, program: Path, scripted: Path,
                                      build: Builder) -> None:
    with serving([program]) as service:
        with attached(memprof, service.pid) as capture:
            service.do(f"plug_in {build.library('plug_in.c')}", f"system {scripted} leak=2")
            child = service.do("fork", "leak 3")
        assert "/memfd:memprof" not in Path(f"/proc/{child}/maps").read_text()
        with attached(memprof, child) as second:
            service.do("leak 4")
        service.do("exit 0")
    check_sound(capture)
    assert blocks(capture, "leak_in_plug_in") == (4, 4)
    assert capture.value("SELECT count(*) FROM zones WHERE name = 'plug-in'") == 1
    assert blocks(capture, "leak_here") == (5, 5)
    assert blocks(second, "leak_here") == (4, 4)


@pytest.mark.parametrize("ending, status", [("exit 0", 0), ("system kill -TERM $PPID", -signal.SIGTERM)])
def test_the_process_ends_first(memprof: Memprof, program: Path, ending: str, status: int) -> None:
    with started([program]) as process:
        service = Service(process)
        with attached(memprof, service.pid) as capture:
            service.do("leak 3")
            process.communicate(f"{ending}\n")
        assert process.returncode == status
    check_sound(capture)
    assert blocks(capture, "leak_here") == (3, 3)
    assert capture.value("SELECT ending FROM processes WHERE id = 1") == ("signal" if status else "exit")


def test_for_and_the_recording_options(memprof: Memprof, program: Path) -> None:
    capture = memprof.new_capture()
    with serving([program, "allocate"]) as service:
        result = memprof.command("attach", service.pid, "-o", capture.path, "--for", "100ms",
                                 "--sample", "64K", "-q")
    assert "recording process" not in result.stderr
    assert capture.tuples("SELECT sample_bytes, duration_ns > 1e8 FROM capture") == [(65536, 1)]
    assert capture.value("SELECT sum(total_count) FROM pools") > 0


def test_stop_detaches(memprof: Memprof, program: Path) -> None:
    with serving([program]) as service, attached(memprof, service.pid) as capture:
        service.do("leak 2")
        memprof.command("stop", capture.path)
        assert [path.name for path in capture.path.parent.iterdir()] == [capture.path.name]
        assert "/memfd:memprof" not in service.read("maps")
        service.do("leak 50")
        assert "not being recorded" in memprof.command("stop", capture.path, status=2).stderr
    assert blocks(capture, "leak_here") == (2, 2)


def test_stop_ends_a_preloaded_recording_and_attach_begins_another(memprof: Memprof, program: Path) -> None:
    capture = memprof.new_capture()
    with serving([program, "sleep"], memprof.preload(capture.path)) as service:
        service.do("leak 6")
        check_refused(memprof, service.pid, "recorded already", str(capture.path))
        memprof.command("stop", capture.path)
        service.do("leak 100", "churn 1000000", "system true")
        with attached(memprof, service.pid) as second:
            service.do("leak 4", "image")
        service.do("churn 10", "image")
    check_sound(capture)
    assert [row["blocks"] for row in memprof.rows("leaks", capture.path, "--kind", "lost")] == [6]
    assert blocks(second, "leak_here") == (4, 4)
    assert second.value("SELECT live_count FROM pools WHERE pool = 'image'") == 1


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
def test_cycles_under_load(memprof: Memprof, program: Path, allocator: str) -> None:
    with serving([program, *BUSY], {"LD_PRELOAD": ALLOCATORS[allocator]}) as service:
        for cycle in range(1, 1 + int(os.environ.get("ATTACH_CYCLES", 6))):
            with attached(memprof, service.pid) as capture:
                service.do(f"churn {cycle}")
            assert blocks(capture, "churn_here") == (cycle, 0)
            assert capture.sqlite("SELECT * FROM problems") == []
            shutil.rmtree(capture.path.parent)


@pytest.mark.parametrize("activity", ["allocate", "calculate", "epoll", "load", "signals", "sleep"])
def test_the_only_thread_is_busy(memprof: Memprof, program: Path, activity: str) -> None:
    with started([program]) as process:
        service = Service(process)
        service.do(f"become {activity}")
        for _ in range(2):
            with attached(memprof, service.pid) as capture:
                pass
            check_sound(capture)
        assert process.poll() is None


@pytest.mark.parametrize("victim", ["command", "collector"])
def test_killed_at_any_moment(memprof: Memprof, program: Path, victim: str) -> None:
    # The kernel disturbs these two calls as it stops a thread, and only a living collector can mend that.
    fragile = ["epoll", "write"] if victim == "command" else []
    with serving([program, "allocate", "calculate", "sleep", "zones", *fragile]) as service:
        for step in range(int(os.environ.get("ATTACH_CYCLES", 12))):
            capture = memprof.new_capture()
            with started([memprof.cli, "attach", service.pid, "-o", capture.path, "--for=0"]) as command:
                collector = find_collector(command, service.pid)
                run(["sleep", str(step * 7 % 120 / 1000)])
                kill(collector if victim == "collector" else command.pid)
                command.wait()
            wait_until(lambda: not collector or not Path(f"/proc/{collector}/exe").exists())
            service.do("churn 100")
            if victim == "command":
                assert "/memfd:memprof" not in service.read("maps")
        with attached(memprof, service.pid) as capture:
            service.do("leak 3")
        assert blocks(capture, "leak_here") == (3, 3)
        assert "/memfd:memprof" not in service.read("maps")


def test_attach_after_a_killed_collector(memprof: Memprof, program: Path) -> None:
    capture = memprof.new_capture()
    with serving([program]) as service:
        with started([memprof.cli, "attach", service.pid, "-o", capture.path],
                     stderr=subprocess.PIPE) as command:
            assert command.stderr and "recording process" in command.stderr.readline()
            os.kill(collector_pid(capture), signal.SIGKILL)
            assert command.wait() == 2
        service.do("churn 1000000")
        with attached(memprof, service.pid) as second:
            service.do("leak 3")
    assert blocks(second, "leak_here") == (3, 3)


def test_as_an_ordinary_user(moved: Memprof, program: Path) -> None:
    user = NOBODY if os.geteuid() == 0 else {}
    capture = Capture(moved, moved.prefix / "capture.db")
    with serving([shutil.copy(program, moved.prefix), "allocate"], **user) as service:
        moved.command("attach", service.pid, "-o", capture.path, "--for", "50ms", **user)
    check_sound(capture)
    assert capture.tuples("SELECT snapshot, skipped FROM snapshots") == [("stop", None)]


@needs_root
def test_from_the_host_into_a_container(memprof: Memprof, program: Path, tmp_path: Path) -> None:
    run(["cp", "--parents", "-L", "/lib/x86_64-linux-gnu/libc.so.6", "/lib64/ld-linux-x86-64.so.2", tmp_path])
    shutil.copy(program, tmp_path / "service")
    (tmp_path / "proc").mkdir()
    container = [*unshared("--ipc", "--net", "--pid", "--kill-child", "--mount-proc"), f"--root={tmp_path}"]
    with serving([*container, "/service"]) as service:
        service.do(f"refuse {SYS_MOUNT}")
        (pid,) = Path(f"/proc/{service.process.pid}/task/{service.process.pid}/children").read_text().split()
        (tmp_path / "lib/x86_64-linux-gnu/libc.so.6").unlink()
        with attached(memprof, int(pid)) as capture:
            service.do("leak 5", "image", "fork", "leak 2")
        service.do("exit 0")
    check_sound(capture)
    assert blocks(capture, "leak_here") == (7, 7)
    assert capture.tuples("SELECT DISTINCT snapshot, skipped FROM snapshots") == [("stop", None)]


@needs_root
def test_seccomp_filters(memprof: Memprof, program: Path) -> None:
    with serving([program]) as service:
        service.do(f"kill_on {SYS_PRCTL + 1000}", f"kill_on {SYS_PRCTL}")
        with attached(memprof, service.pid) as capture:
            service.do("leak 2", "fork", "leak 1", "exit 0")
        assert blocks(capture, "leak_here") == (3, 3)
    with serving([program]) as service:
        service.do(f"kill_on {SYS_MREMAP}")
        check_refused(memprof, service.pid, "seccomp", "mremap")
        assert "memprof" not in service.read("maps")


@needs_root
def test_refused_to_an_ordinary_user(moved: Memprof, program: Path) -> None:
    copy = shutil.copy(program, moved.prefix)
    with serving([copy]) as service:
        check_refused(moved, service.pid, "another user", "sudo", **NOBODY)
    with serving([copy], **NOBODY) as service:
        service.do(f"refuse {SYS_MOUNT}")
        check_refused(moved, service.pid, "seccomp", "root", **NOBODY)


def test_refusals(memprof: Memprof, program: Path, build: Builder) -> None:
    with serving([build("service.c", "-pthread", "-static", "-w")]) as service:
        check_refused(memprof, service.pid, "static")
    with serving(["strace", "-o", "/dev/null", program]) as service:
        check_refused(memprof, service.pid, "tracer")
    check_refused(memprof, 2 ** 30, "no such process")
    assert "no pid" in memprof.command("attach", "server", status=2).stderr
    with serving([program]) as service:
        assert "DEPTH" in memprof.command("attach", service.pid, "--depth", "0", status=2).stderr
        assert "--for" in memprof.command("attach", service.pid, "--for", "soon", status=2).stderr
        assert "memprof" not in service.read("maps").replace(str(program), "")
