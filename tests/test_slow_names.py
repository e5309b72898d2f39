"""The program never waits for debug information. A debuginfod server that stalls stands for that."""
import http.server
import threading
from collections.abc import Iterator
from pathlib import Path

import pytest

from support import Builder, Memprof, run
from support.scripted import waiting


class SlowServer(http.server.ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), NotFound)
        self.asked = threading.Event()
        self.may_answer = threading.Event()


class NotFound(http.server.BaseHTTPRequestHandler):
    server: SlowServer

    def do_GET(self) -> None:
        self.server.asked.set()
        self.server.may_answer.wait()
        self.send_error(404)


@pytest.fixture
def server() -> Iterator[SlowServer]:
    with SlowServer() as slow:
        threading.Thread(target=slow.serve_forever).start()
        yield slow
        slow.may_answer.set()
        slow.shutdown()


def test_the_program_runs_on_while_names_are_missing(memprof: Memprof, build: Builder, server: SlowServer,
                                                     tmp_path: Path) -> None:
    program, plugin = tmp_path / "program", tmp_path / "plugin.so"
    run(["strip", "--strip-debug", "-o", program, build("no_waiting.c", "-pthread")])
    plugin.write_bytes(build.library("no_waiting.c", "-DPLUGIN").read_bytes())
    capture = memprof.new_capture()
    env = {"MEMPROF_DEBUGINFOD": 1, "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
           "DEBUGINFOD_TIMEOUT": 1000, "DEBUGINFOD_CACHE_PATH": tmp_path / "cache"}
    with waiting(capture, [program, plugin], env) as recorded:
        assert server.asked.wait(60)
        server.may_answer.set()
        recorded.finish()

    assert capture.finished().tuples(
        "SELECT function, file NOT NULL, sum(total_count), sum(peak_bytes), sum(bytes_at_peak) FROM sites "
        "WHERE function IN ('churn_here', 'leak_here', 'rise_and_fall') GROUP BY 1, 2") == [
        ("churn_here", 0, 1000000, 2003, 0), ("leak_here", 0, 4, 4 * 1007, 0),
        ("leak_here", 1, 3, 3 * 1007, 0), ("rise_and_fall", 0, 1000, 3001000, 3001000)]
