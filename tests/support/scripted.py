"""Driving tests/programs/scripted.c, and watching the collector that records it."""
import contextlib
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest

from .processes import PATIENCE_S, Argument, run, started, wait_until
from .product import Capture


class Waiting:
    """A recorded program that stands at a `wait` step."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process
        self._await_step()

    def _await_step(self) -> None:
        assert self.process.stdout and self.process.stdout.readline() == "waiting\n"

    def advance(self) -> None:
        """Lets it run to its next `wait`."""
        print(file=self.process.stdin, flush=True)
        self._await_step()

    def finish(self, status: int = 0) -> str:
        """Lets it run to its end, and returns its standard error."""
        _, errors = self.process.communicate("", PATIENCE_S)
        assert self.process.returncode == status, errors
        return errors


@contextlib.contextmanager
def waiting(capture: Capture, argv: Sequence[Argument], env: Mapping[str, Argument] | None = None,
            **options: Any) -> Iterator[Waiting]:
    """Starts a program under a bare preload, and yields when it reaches its first `wait`."""
    with started(argv, {**capture.memprof.preload(capture.path), **(env or {})}, stderr=subprocess.PIPE,
                 **options) as process:
        yield Waiting(process)


def blocks(capture: Capture, function: str) -> tuple[int, int]:
    """How many blocks `function` allocated, and how many were never freed, by the summary tier."""
    rows = capture.sqlite(f"SELECT total_count, unfreed_count FROM sites WHERE function = '{function}'")
    return sum(row["total_count"] for row in rows), sum(row["unfreed_count"] for row in rows)


def collector_pid(capture: Capture) -> int:
    """The process that holds this capture open."""
    def holder() -> int | None:
        for link in Path("/proc").glob("[0-9]*/exe"):
            with contextlib.suppress(OSError):
                if link.readlink().name == "collector" and any(
                        descriptor.readlink() == capture.path for descriptor in link.parent.glob("fd/*")):
                    return int(link.parent.name)
        return None

    return wait_until(holder) or 0


def socket_path(capture: Capture) -> Path:
    """Where the collector of a running capture listens."""
    (row,) = capture.sqlite("SELECT session FROM capture_info")
    return Path("/dev/shm/memprof-" + row["session"].split(".")[0])


def unshared(*namespaces: str) -> list[str]:
    """The start of a command that runs in new namespaces, as their root. Skips where that is not allowed."""
    command = ["unshare", "--map-root-user", *namespaces]
    if run([*command, "true"], status=None).returncode:
        pytest.skip("this machine does not allow user namespaces")
    return command
