"""Running commands so that a hang fails one test and leaves nothing running."""
import contextlib
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

Argument = str | int | Path
Result = subprocess.CompletedProcess[str]
T = TypeVar("T")

# Only a hang reaches this, even on a loaded machine.
PATIENCE_S = 120


@contextlib.contextmanager
def started(argv: Sequence[Argument], env: Mapping[str, Argument] | None = None,
            **options: Any) -> Iterator[subprocess.Popen[str]]:
    """Starts a command in its own process group, which is killed if the command outlives the block.

    `env` adds to the environment. `options` are Popen's; standard input and output default to pipes.
    """
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("MEMPROF_")}
    added = {name: str(value) for name, value in (env or {}).items()}
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, **options}
    with subprocess.Popen([str(word) for word in argv], env=inherited | added, text=True,
                          start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def run(argv: Sequence[Argument], env: Mapping[str, Argument] | None = None, *, input: str = "",
        status: int | None = 0, timeout_s: float = PATIENCE_S, **options: Any) -> Result:
    """Runs a command to its end and asserts its status: negative for a signal, None for any."""
    # Files, not pipes: a background child may hold them open for longer than the command runs.
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        with started(argv, env, stdout=stdout, stderr=stderr, **options) as process:
            process.communicate(input, timeout_s)
        stdout.seek(0)
        stderr.seek(0)
        result = subprocess.CompletedProcess(process.args, process.returncode,
                                             stdout.read().decode(errors="replace"),
                                             stderr.read().decode(errors="replace"))
    assert status in (None, result.returncode), (
        f"{result.args!r} ended with {result.returncode}, not {status}:\n{result.stderr[-4000:]}")
    return result


def wait_until(condition: Callable[[], T], timeout_s: float = PATIENCE_S) -> T:
    """Polls until `condition` returns something true, and returns that."""
    deadline = time.monotonic() + timeout_s
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return outcome
