"""Running one program alone, under memprof or under heaptrack, and what each run cost."""
import argparse
import contextlib
import ctypes
import os
import re
import signal
import sqlite3
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

BENCH = Path(__file__).resolve().parent
PR_SET_CHILD_SUBREAPER = 36


class Failed(Exception):
    """A run that gives no valid time."""


@dataclass
class Workload:
    argv: Sequence[str | Path]
    env: Sequence[str] = ()
    client: Callable[[], None] | None = None  # drives a server, and ends it
    tells_end: bool = False  # all that it writes to stderr is the monotonic time at the end of main


@dataclass
class Cost:
    wall_s: float  # until the last process, the collector included, has gone
    program_cpu_s: float
    program_bytes: int  # peak resident size
    collector_cpu_s: float = 0
    main_thread_cpu_s: float = 0  # the collector's, which all events pass through
    collector_bytes: int = 0
    events: int = 0
    file_bytes: int = 0
    exit_s: float = 0  # from the end of main, if the workload tells that


@dataclass
class Bench:
    prefix: Path
    scratch: Path

    @property
    def cli(self) -> Path:
        return self.prefix / "bin" / "memprof"

    def compile(self, source: str, *flags: str) -> Path:
        output = self.scratch / re.sub(r"[=/]", "", "".join([Path(source).stem, *flags]))
        if not output.exists():
            compiler = "cc" if source.endswith(".c") else "c++"
            subprocess.run([compiler, "-O2", "-g", "-pthread", "-D_GNU_SOURCE", f"-I{BENCH.parent}",
                            "-o", output, BENCH / "programs" / source, *flags], check=True)
        return output

    def run(self, workload: Workload, launcher: Sequence[str | Path] = (), limit_s: float = 3600) -> Cost:
        """Runs `launcher` and the workload as arguments of env(1)."""
        peak, errors = self.scratch / "peak", self.scratch / "errors"
        # Our own child would start with this interpreter's peak size. A child of time(1) does not.
        argv: list[str | Path] = ["time", "-f", "%M", "-o", peak]
        argv += ["env", *workload.env, *launcher, *workload.argv]
        with errors.open("w") as stderr:
            start = time.monotonic()
            process = subprocess.Popen(argv, cwd=self.scratch, stdin=subprocess.DEVNULL, stderr=stderr,
                                       stdout=subprocess.DEVNULL, start_new_session=True)
        watchdog = threading.Timer(limit_s, os.killpg, (process.pid, signal.SIGKILL))
        watchdog.daemon = True
        watchdog.start()
        if workload.client:
            workload.client()
        _, process.returncode, usage = os.wait4(process.pid, 0)
        cost = Cost(0, usage.ru_utime + usage.ru_stime, 0)
        with contextlib.suppress(ChildProcessError):
            while ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT):
                main_thread_ns, *_ = Path(f"/proc/{ended.si_pid}/schedstat").read_text().split()
                cost.main_thread_cpu_s += int(main_thread_ns) / 1e9
                _, _, orphan = os.wait4(ended.si_pid, 0)
                cost.collector_cpu_s += orphan.ru_utime + orphan.ru_stime
                cost.collector_bytes = max(cost.collector_bytes, orphan.ru_maxrss * 1024)
        cost.wall_s = time.monotonic() - start
        watchdog.cancel()
        if process.returncode:
            raise Failed(f"{workload.argv[0]} failed: {errors.read_text(errors='replace')[-500:]}")
        cost.program_bytes = int(peak.read_text()) * 1024
        if workload.tells_end:
            cost.exit_s = start + cost.wall_s - float(errors.read_text())
        return cost

    def record(self, workload: Workload, capture: Path, options: Sequence[str] = ()) -> Cost:
        """Runs under a bare preload. The capture must be complete, with no event lost."""
        capture.unlink(missing_ok=True)
        shim = self.prefix / "lib" / "libmemprof.so"
        cost = self.run(workload, [f"LD_PRELOAD={shim}", f"MEMPROF_OUTPUT={capture}", *options])
        with contextlib.closing(sqlite3.connect(f"file:{capture}?mode=ro", uri=True)) as database:
            outcome = database.execute("SELECT state, lost_events FROM capture").fetchone()
            problems = database.execute("SELECT kind, detail FROM problems").fetchall()
            (events,) = database.execute("SELECT total(2 * total_count - live_count) FROM pools").fetchone()
        if outcome != ("complete", 0) or problems:
            raise Failed(f"the capture of {workload.argv[0]} is not whole: {outcome} {problems}")
        cost.events, cost.file_bytes = int(events), capture.stat().st_size
        return cost


def argument_parser(description: str | None, names: Iterable[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(names)} (default: all)")
    parser.add_argument("--prefix", type=Path, default=BENCH.parent / "build", help="a build tree or install")
    return parser


def chosen(arguments: argparse.Namespace, names: Iterable[str]) -> list[str]:
    if unknown := set(arguments.names) - set(names):
        raise SystemExit(f"unknown: {', '.join(sorted(unknown))}; choose from {', '.join(names)}")
    return list(arguments.names or names)


@contextlib.contextmanager
def open_bench(prefix: Path) -> Iterator[Bench]:
    # The collector detaches itself. Adopting it tells when it ends and what it used.
    if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise SystemExit("cannot become a subreaper")
    with tempfile.TemporaryDirectory(prefix="memprof-bench.") as scratch:
        try:
            yield Bench(prefix.resolve(), Path(scratch))
        except Failed as failure:
            raise SystemExit(str(failure)) from None


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.0f}"


def megabytes(size_bytes: float) -> str:
    return f"{size_bytes / 1e6:,.1f}"


def print_table(title: str, rows: Sequence[Mapping[str, str]]) -> None:
    """Prints Markdown. The first row's keys are the columns."""
    if not rows:
        return
    columns = list(rows[0])
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|---|{'--:|' * (len(columns) - 1)}")
    for row in rows:
        print(f"| {' | '.join(row.get(column, '') for column in columns)} |", flush=True)
