"""Names that take as long as a test wants: a debuginfod server that stalls, and then has nothing."""
import contextlib
import http.server
import threading
from collections.abc import Iterator
from pathlib import Path

from .processes import Argument, run


class SlowServer(http.server.ThreadingHTTPServer):
    def __init__(self, folder: Path) -> None:
        super().__init__(("127.0.0.1", 0), NotFound)
        self.asked = threading.Event()
        self.may_answer = threading.Event()
        self.env: dict[str, Argument] = {
            "MEMPROF_DEBUGINFOD": 1, "DEBUGINFOD_URLS": f"http://127.0.0.1:{self.server_port}",
            "DEBUGINFOD_TIMEOUT": 1000, "DEBUGINFOD_CACHE_PATH": folder / "cache"}


class NotFound(http.server.BaseHTTPRequestHandler):
    server: SlowServer

    def do_GET(self) -> None:
        self.server.asked.set()
        self.server.may_answer.wait()
        with contextlib.suppress(ConnectionError):
            self.send_error(404)


@contextlib.contextmanager
def slow_names(folder: Path) -> Iterator[SlowServer]:
    with SlowServer(folder) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server
        finally:
            server.may_answer.set()
            server.shutdown()


def without_debug_information(program: Path, folder: Path) -> Path:
    """A copy that has its symbol table, and whose debug information the server is asked for."""
    copy = folder / program.name
    run(["strip", "--strip-debug", "-o", copy, program])
    return copy
