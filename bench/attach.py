#!/usr/bin/env python3
"""What attaching costs a process: its pauses, its growth over many attaches, and its speed afterwards."""
import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ALLOCATORS = {"glibc": "", "jemalloc": "libjemalloc.so.2"}
LOAD = ["allocate", "calculate", "fork", "load", "sleep", "epoll", "idle", "write", "signals", "zones"]
SPEED_ROUNDS, SPEED_BLOCKS = 41, 1_000_000


class Service:
    """tests/programs/service.c, which ends if any of its threads notices anything."""

    def __init__(self, argv: list[str | Path], allocator: str) -> None:
        self.process = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                                        env={**os.environ, "LD_PRELOAD": allocator})
        self.pid = self.do("pid")

    def do(self, line: str) -> int:
        assert self.process.stdout
        print(line, file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline())

    def size(self) -> str:
        status = Path(f"/proc/{self.pid}/status").read_text()
        resident_kib = int(status.split("\nVmRSS:")[1].split()[0])
        mappings = Path(f"/proc/{self.pid}/maps").read_text().splitlines()
        return f"{resident_kib:,} KiB in {len(mappings)} mappings"

    def finish(self) -> None:
        self.process.communicate("")
        assert self.process.returncode == 0


def cycle(cli: Path, service: Service, capture: Path, count: int) -> None:
    """One attach, in which exactly `count` blocks must be seen between two marks."""
    with subprocess.Popen([cli, "attach", str(service.pid), "-o", capture], stderr=subprocess.PIPE,
                          text=True) as command:
        assert command.stderr and "recording process" in command.stderr.readline()
        service.do("churn 10")
        subprocess.run([cli, "mark", capture, "a"], check=True)
        service.do(f"churn {count}")
        subprocess.run([cli, "mark", capture, "b"], check=True)
        command.terminate()
        errors = command.stderr.read()
    assert command.returncode == 0 and "keeps some" not in errors, errors
    sql = ("SELECT count(*) FROM allocations WHERE function = 'churn_here' AND alloc_ns BETWEEN"
           " (SELECT time_ns FROM messages WHERE text = 'a')"
           " AND (SELECT time_ns FROM messages WHERE text = 'b')")
    counted = subprocess.run([cli, "query", capture, sql], capture_output=True, text=True, check=True)
    assert int(counted.stdout.split()[-1].replace(",", "")) == count
    capture.unlink()


def show_cycles(cli: Path, service: Service, capture: Path, cycles: int) -> None:
    print(f"  before: {service.size()}")
    for number in range(1, cycles + 1):
        cycle(cli, service, capture, number)
        if number in (10, cycles // 2, cycles):
            print(f"  after {number} attaches: {service.size()}", flush=True)


def show_pauses(cli: Path, service: Service, capture: Path) -> None:
    stalls_ms = []
    for _ in range(20):
        service.do("stall")
        cycle(cli, service, capture, 1)
        stalls_ms.append(service.do("stall") / 1e6)
    print(f"  longest stall of an attach and detach: first {stalls_ms[0]:.1f} ms,"
          f" median {statistics.median(stalls_ms):.1f} ms, worst {max(stalls_ms):.1f} ms")


def show_speed(cli: Path, touched: Service, untouched: Service, capture: Path) -> None:
    def seconds(service: Service) -> float:
        start = time.monotonic()
        service.do(f"churn {SPEED_BLOCKS}")
        return time.monotonic() - start

    def ratio() -> float:
        return statistics.median(seconds(touched) / seconds(untouched) for _ in range(SPEED_ROUNDS))

    before = ratio()
    cycle(cli, touched, capture, 1)
    print(f"  time of malloc and free after a detach, against before: {ratio() / before:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", type=Path, default=ROOT / "build")
    parser.add_argument("--cycles", type=int, default=1000)
    arguments = parser.parse_args()
    cli = arguments.prefix / "bin" / "memprof"
    with tempfile.TemporaryDirectory() as folder:
        program, capture = Path(folder) / "service", Path(folder) / "capture.db"
        subprocess.run(["cc", "-O2", "-g", "-pthread", "-D_GNU_SOURCE", f"-I{ROOT / 'include'}",
                        "-o", program, ROOT / "tests" / "programs" / "service.c"], check=True)
        for name, allocator in ALLOCATORS.items():
            print(name)
            quiet = Service([program, "stalls", *["sleep", "epoll"] * 8], allocator)
            show_pauses(cli, quiet, capture)
            quiet.finish()
            touched, untouched = Service([program], allocator), Service([program], allocator)
            show_speed(cli, touched, untouched, capture)
            touched.finish()
            untouched.finish()
            loaded = Service([program, *LOAD], allocator)
            show_cycles(cli, loaded, capture, arguments.cycles)
            loaded.finish()


if __name__ == "__main__":
    main()
