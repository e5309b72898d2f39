#!/usr/bin/env python3
"""Records a month's worth of frames or requests as fast as they come, with a --keep of a 720th of the run."""
import contextlib
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

from measure import BENCH, Bench, Failed, argument_parser, chosen, megabytes, open_bench, print_table

HOURS = 720
# In an hour: a frame every 16 ms, a thread every second, a process every ten seconds.
REQUESTS = {"frames": 225_000, "threads": 3600, "processes": 360}
SHOWN_DAYS = [1, 3, 10, 20, 30]
TIMED_HOURS = 3


def measure(capture: Path, day: int) -> dict[str, str]:
    with contextlib.closing(sqlite3.connect(f"file:{capture}?mode=ro", uri=True)) as database:
        def ask(sql: str) -> int:
            return int(database.execute(sql).fetchone()[0])

        rows = {table: ask(f"SELECT count(*) FROM {table}")
                for table in ("all_frames", "threads", "processes", "accounts")}
        return {"Day": str(day), "File, MB": megabytes(capture.stat().st_size),
                "Collector, MB": megabytes(ask("SELECT collector_bytes FROM rss ORDER BY time_ns DESC")),
                **{f"`{table}`": f"{count:,}" for table, count in rows.items()}}


def run(bench: Bench, kind: str, hours: int, keep_s: float) -> tuple[list[dict[str, str]], float]:
    """The rows to show, and the seconds that an hour took."""
    capture, program = bench.scratch / "month.db", bench.scratch / "weeks"
    subprocess.run(["cc", "-O2", "-g", "-pthread", "-D_GNU_SOURCE", f"-I{BENCH.parent / 'include'}", "-o",
                    program, BENCH.parent / "tests" / "programs" / "weeks.c"], check=True)
    rows, start = [], time.monotonic()
    argv: list[str | Path] = [bench.cli, "run", "-q", "-o", capture, "--keep", f"{keep_s:f}", "--", program,
                              kind, str(hours), str(REQUESTS[kind]), "wait"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as service:
        for hour, _ in enumerate(service.stdout or (), 1):
            if hour / 24 in SHOWN_DAYS:
                rows.append(measure(capture, hour // 24))
                print(kind, *rows[-1].values(), file=sys.stderr)
            print(file=service.stdin, flush=True)
    if service.returncode:
        raise Failed(f"{kind} ended with {service.returncode}")
    return rows, (time.monotonic() - start) / hours


def main() -> None:
    arguments = argument_parser(__doc__, REQUESTS).parse_args()
    with open_bench(arguments.prefix) as bench:
        for kind in chosen(arguments, REQUESTS):
            _, hour_s = run(bench, kind, TIMED_HOURS, 3600)
            rows, _ = run(bench, kind, HOURS, hour_s)
            print_table(f"{HOURS * REQUESTS[kind]:,} {kind}, --keep {hour_s:.2f}s", rows)


if __name__ == "__main__":
    main()
