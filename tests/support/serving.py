"""Recording a program that prints a line when it is ready, and answers each line of input with one."""
import contextlib
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from .processes import PATIENCE_S, Argument, started
from .product import Capture, Memprof, Row


@dataclass
class Serving:
    capture: Capture
    process: subprocess.Popen[str]

    @property
    def pid(self) -> int:
        """The first recorded process."""
        pid: int = self.capture.value("SELECT pid FROM processes ORDER BY id LIMIT 1")
        return pid

    def tell(self, line: str) -> None:
        print(line, file=self.process.stdin, flush=True)
        assert self.process.stdout and self.process.stdout.readline()

    def snapshot(self, *options: Argument) -> list[Row]:
        return self.capture.memprof.rows("snapshot", self.capture.path, *options)

    def refusal(self, *options: Argument) -> str:
        """Asks for a snapshot that must fail, and returns the message."""
        return self.capture.memprof.command("snapshot", self.capture.path, *options, status=2).stderr

    def finish(self, status: int = 0, input: str = "") -> Capture:
        self.process.communicate(input, PATIENCE_S)
        assert self.process.returncode == status
        return self.capture.finished()


@contextlib.contextmanager
def serving(memprof: Memprof, argv: Sequence[Argument], *run_options: Argument,
            under: Sequence[Argument] = (), **options: Any) -> Iterator[Serving]:
    """Starts `UNDER memprof run RUN_OPTIONS -- ARGV`, and yields when the program is ready."""
    capture = memprof.new_capture()
    capture.path.parent.chmod(0o777)
    with started([*under, memprof.cli, "run", "-q", "-o", capture.path, *run_options, "--", *argv],
                 **options) as process:
        assert process.stdout and process.stdout.readline() == "ready\n"
        yield Serving(capture, process)


def lost_blocks(capture: Capture, snapshot: str | None = None) -> dict[str, int]:
    """The lost and indirect blocks by function: of that snapshot, or else at the end."""
    rows = "leaks WHERE 1" if snapshot is None else f"snapshot_leaks WHERE snapshot = '{snapshot}'"
    sql = f"SELECT function, sum(blocks) FROM {rows} AND kind IN ('lost', 'indirect') GROUP BY function"
    return {function: blocks for function, blocks in capture.tuples(sql)}
