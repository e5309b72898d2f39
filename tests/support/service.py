"""Driving tests/programs/service.c, and attaching to it."""
import contextlib
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from .processes import PATIENCE_S, Argument, started
from .product import Capture, Memprof


class Service:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process
        self.pid = self.do("pid")

    def do(self, *lines: str) -> int:
        """Returns the answer to the last line."""
        assert self.process.stdout
        for line in lines:
            print(line, file=self.process.stdin, flush=True)
            answer = self.process.stdout.readline()
            assert answer, f"the service ended with {self.process.wait()}"
        return int(answer)

    def read(self, name: str) -> str:
        return Path(f"/proc/{self.pid}/{name}").read_text()

    def status(self, label: str) -> str:
        return self.read("status").split(f"\n{label}:")[1].split()[0]

    def finish(self) -> None:
        self.process.communicate("", PATIENCE_S)
        assert self.process.returncode == 0


@contextlib.contextmanager
def serving(argv: Sequence[Argument], env: Mapping[str, Argument] | None = None,
            **options: Any) -> Iterator[Service]:
    """It must still be well at the end."""
    with started(argv, env, **options) as process:
        service = Service(process)
        yield service
        service.finish()


@contextlib.contextmanager
def attached(memprof: Memprof, pid: int, *options: Argument, **run_options: Any) -> Iterator[Capture]:
    """Records the process for as long as the block lasts."""
    capture = memprof.new_capture()
    with started([memprof.cli, "attach", pid, "-o", capture.path, *options], stderr=subprocess.PIPE,
                 **run_options) as command:
        assert command.stderr
        first_line = command.stderr.readline()
        assert "recording process" in first_line, first_line
        yield capture
        command.send_signal(signal.SIGINT)
        errors = command.stderr.read()
        assert command.wait() == 0 and "keeps some" not in errors, errors
        capture.result = subprocess.CompletedProcess(command.args, 0, "", errors)
