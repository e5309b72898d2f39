"""Times every command and export that reads a capture. snapshot.py has those that need a running program."""
import contextlib
import http.server
import re
import shlex
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from urllib.request import ProxyHandler, build_opener

from captures import Capture
from measure import Bench, Workload, milliseconds, print_table

FULL_SCAN = "SELECT count(*), sum(size) FROM allocations WHERE size > 100"

# The capture is the first operand. `meanings` has the words in capitals; None leaves a command out.
COMMANDS = """
report | pools | leaks | peak | top | growth | temporary | rss | zones | frames | histogram | snapshots
watch --count 1 | check --max-peak 100G --max-lost 100G --heap-only | diff FILE | annotate FUNCTION
report TENTH | report THREAD | report --zone ZONE | report --function FUNCTION | peak THREAD
peak --zone ZONE | peak --function FUNCTION | leaks TENTH | growth TENTH | temporary TENTH | zones TENTH
temporary --reallocs | rounding | rounding TENTH
temporary --shorter-than 1ms | histogram --by lifetime | top --functions | top --tree callers
top --depth 8 | top --skip FUNCTION | report --depth 8
holders SNAPSHOT | holders SNAPSHOT --sites | types SNAPSHOT | types SNAPSHOT TENTH
why SNAPSHOT --function FUNCTION | why SNAPSHOT --allocation 1000
export -o out.pb.gz | export -o out.folded | export -o out.svg | export -o out.json | export -o out.massif
export -o out.html
query FULL_SCAN | query MILLISECOND | query LIVE_AT | query LIVE_ALLOCATIONS
query 'SELECT * FROM allocations LIMIT 100000' --format csv
push --to SERVER --spool spool | save saved.db | symbolize | expand SMALL
"""
REQUESTS = ["metrics", "debug/pprof/heap"]


class Sink(http.server.BaseHTTPRequestHandler):
    """Stands in for ClickHouse, whose time is not the command's."""

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n")


@contextlib.contextmanager
def serving(bench: Bench, command: str, capture: Capture, option: str) -> Iterator[tuple[str, int]]:
    """Gives the URL and the pid of `memprof view` or `memprof serve`."""
    with subprocess.Popen([bench.cli, command, capture.path, option], stdout=subprocess.PIPE) as server:
        assert server.stdout
        try:
            yield server.stdout.readline().decode().strip(), server.pid
        finally:
            server.terminate()


def fetch(url: str) -> bytes:
    with build_opener(ProxyHandler({})).open(url) as answer:
        return bytes(answer.read())


def meanings(capture: Capture, port: int) -> dict[str, list[str] | None]:
    middle_ns = capture.ask("SELECT duration_ns / 2 FROM capture")
    thread = capture.ask("SELECT thread FROM threads WHERE id > 1 ORDER BY id DESC")
    zone = capture.ask("SELECT path FROM zone_places")
    return {
        "FILE": [str(capture.path)],
        "FUNCTION": [capture.busiest("function")],
        "TENTH": ["--from", f"{middle_ns}ns", "--to", f"{middle_ns * 6 // 5}ns"],
        "THREAD": thread and ["--thread", str(thread)],
        "ZONE": zone and [zone],
        "SNAPSHOT": capture.ask("SELECT id FROM snapshots") and [],
        "SMALL": capture.ask("SELECT 1 WHERE (SELECT sum(total_count) FROM pools) < 1e7") and [],
        "SERVER": [f"http://127.0.0.1:{port}"],
        "FULL_SCAN": [FULL_SCAN],
        "MILLISECOND": [f"SELECT count(*) FROM allocations WHERE alloc_ns BETWEEN {middle_ns} "
                        f"AND {middle_ns + 1_000_000}"],
        "LIVE_AT": [f"SELECT pool, sum(size) FROM live_at({middle_ns}) GROUP BY pool"],
        "LIVE_ALLOCATIONS": ["SELECT function, sum(size) FROM live_allocations GROUP BY function"],
    }


def time_capture(bench: Bench, capture: Capture, port: int, pattern: str) -> Iterator[tuple[str, float]]:
    words = meanings(capture, port)
    for line in filter(re.compile(pattern).search, re.split(r" \| |\n", COMMANDS.strip())):
        command, *rest = shlex.split(line)
        parts = [words.get(word, [word]) for word in rest]
        if None in parts:
            continue
        is_changed = command in ("symbolize", "expand")
        path = shutil.copy(capture.path, bench.scratch / "copy.db") if is_changed else capture.path
        argv = [bench.cli, command, path, *(word for part in parts for word in part or [])]
        yield re.sub(" SNAPSHOT| SMALL| --to SERVER.*", "", line), bench.run(Workload(argv)).wall_s
        if command == "expand":
            yield "FULL_SCAN in sqlite3, expanded", bench.run(Workload(["sqlite3", path, FULL_SCAN])).wall_s
        (bench.scratch / "saved.db").unlink(missing_ok=True)
    with serving(bench, "serve", capture, "--no-token") as (url, _):
        for request in filter(re.compile(pattern).search, REQUESTS):
            start_s = time.monotonic()
            fetch(f"{url.rstrip('/')}/{request}")
            yield f"serve, /{request}", time.monotonic() - start_s


def time_commands(bench: Bench, captures: Iterable[Capture], pattern: str) -> None:
    rows: dict[str, dict[str, str]] = {}
    with http.server.HTTPServer(("127.0.0.1", 0), Sink) as sink:
        threading.Thread(target=sink.serve_forever, daemon=True).start()
        for capture in captures:
            print(f"timing commands on {capture.heading}", file=sys.stderr)
            for name, wall_s in time_capture(bench, capture, sink.server_port, pattern):
                rows.setdefault(name, {"Command": f"`{name}`"})[capture.heading] = milliseconds(wall_s)
        sink.shutdown()
    print_table("Commands, ms", list(rows.values()))
