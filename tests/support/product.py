"""The built product, and the captures that it writes."""
import json
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest

from .processes import Argument, Result, run, wait_until

Row = dict[str, Any]


@dataclass
class Memprof:
    """A build tree or an install. `scratch` is where captures go unless a test names a file."""

    prefix: Path
    scratch: Path

    @property
    def cli(self) -> Path:
        return self.prefix / "bin" / "memprof"

    @property
    def shim(self) -> Path:
        return self.prefix / "lib" / "libmemprof.so"

    @property
    def extension(self) -> Path:
        return self.prefix / "lib" / "memprof_sqlite.so"

    def test_program(self, name: str) -> Path:
        """One of those that the build makes from tests/."""
        program = self.prefix / "tests" / name
        if not program.exists():
            pytest.skip("needs a build tree")
        return program

    def command(self, *arguments: Argument, **options: Any) -> Result:
        """Runs `memprof ARGUMENTS`. `options` are those of support.run."""
        return run([self.cli, *arguments], **options)

    def rows(self, *arguments: Argument) -> list[Row]:
        """The rows that `memprof ARGUMENTS --format json` prints."""
        rows: list[Row] = json.loads(self.command(*arguments, "--format", "json").stdout)
        return rows

    def new_capture(self) -> "Capture":
        """A capture that does not exist yet, in a folder of its own."""
        return Capture(self, Path(tempfile.mkdtemp(dir=self.scratch)) / "capture.db")

    def preload(self, output: Path, *libraries: Argument) -> dict[str, Argument]:
        """The variables that record a program into `output`, with `libraries` loaded after the shim."""
        return {"LD_PRELOAD": " ".join(map(str, (self.shim, *libraries))), "MEMPROF_OUTPUT": output}

    def record(self, argv: Sequence[Argument], env: Mapping[str, Argument] | None = None, *,
               libraries: Sequence[Argument] = (), **options: Any) -> "Capture":
        """Records a program under a bare LD_PRELOAD, and waits for the capture to end."""
        capture = self.new_capture()
        capture.result = run(argv, {**self.preload(capture.path, *libraries), **(env or {})}, **options)
        return capture.finished()

    def run(self, argv: Sequence[Argument], *run_options: Argument, **options: Any) -> "Capture":
        """Records a program with `memprof run RUN_OPTIONS`, and waits for the capture to end."""
        capture = self.new_capture()
        capture.result = self.command("run", "-o", capture.path, *run_options, "--", *argv, **options)
        return capture.finished()


@dataclass
class Capture:
    memprof: Memprof
    path: Path
    result: Result = field(init=False, repr=False)  # of the recorded program

    def query(self, sql: str) -> list[Row]:
        """Asks through `memprof query`."""
        return self.memprof.rows("query", self.path, sql)

    def sqlite(self, sql: str, *, extension: bool = False) -> list[Row]:
        """Asks through the stock sqlite3 shell, with or without the extension."""
        load = ["-cmd", f".load {self.memprof.extension}"] if extension else []
        text = run(["sqlite3", "-readonly", "-json", "-cmd", ".timeout 10000", *load, self.path, sql]).stdout
        rows: list[Row] = json.loads(text or "[]")
        return rows

    def tuples(self, sql: str) -> list[tuple[Any, ...]]:
        return [tuple(row.values()) for row in self.query(sql)]

    def column(self, sql: str) -> list[Any]:
        return [value for (value,) in self.tuples(sql)]

    def value(self, sql: str) -> Any:
        """The only column of the only row."""
        (value,) = self.column(sql)
        return value

    def finished(self) -> "Capture":
        """Waits until the last process of the tree has ended and the collector has closed the file."""
        assert self.path.exists(), f"no capture at {self.path}"
        wait_until(lambda: self.sqlite("SELECT state FROM capture") != [{"state": "running"}])
        return self
