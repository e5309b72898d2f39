"""Services change their user and their namespaces. They are recorded, and nobody gains access by it."""
import os
import re
import shutil
import socket
import struct
from pathlib import Path

import pytest

from support import ROOT, SKIPPED, Builder, Capture, Memprof, run
from support.scripted import blocks, socket_path, unshared, waiting

NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
DOCKER_CAPABILITIES = ["setpriv", "--bounding-set=-all,+chown,+dac_override,+fsetid,+fowner,+mknod,+net_raw,"
                       "+setgid,+setuid,+setfcap,+setpcap,+net_bind_service,+sys_chroot,+kill,+audit_write"]
CLONE = {"ipc": 0x08000000, "net": 0x40000000, "pid": 0x20000000, "mount": 0x00020000, "user": 0x10000000}
WORK = ["threads=3", "children=2", "churn=200000", "leak=2"]

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change its user")


def check_work(capture: Capture) -> None:
    assert capture.finished().value("SELECT state FROM capture") == "complete"
    assert capture.query("SELECT * FROM problems") == []
    assert blocks(capture, "leak_here") == (7, 7)
    assert blocks(capture, "churn_here") == (200_300, 0)


@needs_root
@pytest.mark.parametrize("capabilities", [[], DOCKER_CAPABILITIES], ids=["all", "docker"])
def test_an_entry_point_drops_root_and_runs_the_service(moved: Memprof, scripted: Path,
                                                        capabilities: list[str]) -> None:
    capture = moved.new_capture()
    run([*capabilities, moved.cli, "run", "-o", capture.path, "--",
         *AS_NOBODY, shutil.copy(scripted, moved.prefix), *WORK])
    check_work(capture)
    assert (capture.path.stat().st_uid, capture.path.stat().st_mode & 0o777) == (0, 0o600)


@needs_root
@pytest.mark.parametrize("capabilities", [[], DOCKER_CAPABILITIES], ids=["all", "docker"])
@pytest.mark.parametrize("steps", [[f"user={NOBODY}"], ["fork", f"user={NOBODY}"], ["fork", "chroot"]],
                         ids=" ".join)
def test_a_worker_gives_up_its_rights(moved: Memprof, scripted: Path, build: Builder, capabilities: list[str],
                                      steps: list[str]) -> None:
    capture = moved.new_capture()
    plug_in = shutil.copy(build.library("plug_in.c"), moved.prefix)
    run([*capabilities, moved.cli, "run", "-o", capture.path, "--", scripted, *steps, "plug_in=4", *WORK],
        {"PLUG_IN": f"./{Path(plug_in).name}" if "chroot" in steps else plug_in}, cwd=moved.prefix)
    check_work(capture)
    assert blocks(capture, "leak_in_plug_in") == (4, 4)
    assert set(capture.column("SELECT kind FROM leaks WHERE function = 'leak_here'")) <= {"lost", "unknown"}


@pytest.mark.parametrize("kinds", [["ipc"], ["net"], ["pid"], list(CLONE)], ids=" ".join)
def test_a_child_in_new_namespaces(memprof: Memprof, scripted: Path, kinds: list[str]) -> None:
    flags = sum(CLONE[kind] for kind in {*kinds, "user"})
    capture = memprof.run([scripted, f"unshare={flags}", "fork", *WORK], status=None)
    if capture.result.returncode == SKIPPED:
        pytest.skip("this machine does not allow user namespaces")
    check_work(capture)
    assert capture.tuples("SELECT kind, sum(blocks) FROM leaks WHERE function = 'leak_here'") == [("lost", 7)]


@pytest.mark.parametrize("options", [["--ipc"], ["--net"], ["--pid", "--fork", "--mount-proc"],
                                     ["--ipc", "--net", "--pid", "--fork"]], ids=" ".join)
def test_a_program_run_in_new_namespaces(memprof: Memprof, scripted: Path, options: list[str]) -> None:
    capture = memprof.run([*unshared(*options), scripted, *WORK])
    check_work(capture)
    assert capture.tuples("SELECT kind, sum(blocks) FROM leaks WHERE function = 'leak_here'") == [("lost", 7)]


def test_a_program_out_of_reach_is_reported(memprof: Memprof, scripted: Path) -> None:
    script = f"mount -t tmpfs tmpfs /dev/shm && exec {scripted} leak=1"
    capture = memprof.run([*unshared("--net", "--mount"), "sh", "-c", script])
    assert any(str(scripted) in detail
               for detail in capture.column("SELECT detail FROM problems WHERE kind = 'unprofiled'"))


def test_commands_from_the_host(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    script = f"""mount -t tmpfs tmpfs /dev/shm &&
                 LD_PRELOAD={memprof.shim} exec {scripted} leak=7 wait leak=100 wait leak=1"""
    container = unshared("--ipc", "--net", "--pid", "--fork", "--mount-proc")
    with waiting(capture, [*container, "sh", "-c", script], {"LD_PRELOAD": ""}) as program:
        assert capture.value("SELECT total_count FROM sites WHERE function = 'leak_here'") == 7
        memprof.command("mark", capture.path, "deployed")
        memprof.command("pause", capture.path)
        program.advance()
        memprof.command("resume", capture.path)
        program.finish()
    assert "deployed" in capture.column("SELECT text FROM messages")
    assert blocks(capture, "leak_here") == (8, 8)


def test_no_system_v_segment_is_used(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    with waiting(capture, [scripted, "threads=8", "wait"]) as program:
        assert "/SYSV" not in Path(f"/proc/{program.process.pid}/maps").read_text()
        program.finish()


def test_only_the_sessions_name_lets_anybody_in(memprof: Memprof, scripted: Path) -> None:
    (version,) = re.findall(r"MP_WIRE_VERSION UINT64_C\((\w+)\)", (ROOT / "wire" / "control.h").read_text())

    def descriptors_for(name: str) -> int:
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
            connection.connect(str(socket_path(capture)))
            # A struct mp_greeting from a command.
            connection.send(struct.pack("QI64s4x", int(version, 16), 1, name.encode()))
            _, descriptors, _, _ = socket.recv_fds(connection, 4096, 3)
        for descriptor in descriptors:
            os.close(descriptor)
        return len(descriptors)

    capture = memprof.new_capture()
    with waiting(capture, [scripted, "wait", *WORK]) as program:
        name = capture.value("SELECT session FROM capture_info")
        public, secret = name.rsplit(".", 1)
        assert descriptors_for(name) == 1
        for guess in "", public, f"{public}.{secret[::-1]}", name[:-1]:
            assert descriptors_for(guess) == 0

        assert secret not in Path("/proc/net/unix").read_text()
        for kind in "html", "chrome", "massif":
            exported = capture.path.with_suffix(f".{kind}")
            memprof.command("export", "--format", kind, capture.path, "-o", exported)
            assert secret.encode() not in exported.read_bytes()
        program.finish()
    check_work(capture)
