"""A ClickHouse server of the tests' own, and a relay in front of it that fails on request."""
import contextlib
import gzip
import http.server
import json
import os
import shutil
import ssl
import subprocess
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from .network import free_port, get
from .processes import started, wait_until
from .product import Row

PASSWORD = "hunter2:#@ é"
CONFIG = """<yandex>
  <logger><level>warning</level><console>1</console></logger>
  <listen_host>127.0.0.1</listen_host><http_port>{port}</http_port><keep_alive_timeout>1</keep_alive_timeout>
  <path>{folder}/data/</path><mark_cache_size>100000000</mark_cache_size><timezone>UTC</timezone>
  <profiles><default/></profiles><quotas><default/></quotas>
  <users><default><password/>{access}</default><pusher><password>{password}</password>{access}</pusher></users>
</yandex>"""
ACCESS = "<networks><ip>127.0.0.1</ip></networks><profile>default</profile><quota>default</quota>"


@dataclass
class ClickHouse:
    url: str

    def execute(self, sql: str) -> str:
        status, text = get(self.url + "/?output_format_json_quote_64bit_integers=0", body=sql.encode())
        assert status == 200, text
        return text

    def rows(self, sql: str) -> list[Row]:
        return [json.loads(line) for line in self.execute(sql + " FORMAT JSONEachRow").split("\n") if line]

    def tuples(self, sql: str) -> list[tuple[Any, ...]]:
        return [tuple(row.values()) for row in self.rows(sql)]

    def column(self, sql: str) -> list[Any]:
        return [value for (value,) in self.tuples(sql)]


@contextlib.contextmanager
def clickhouse_server(folder: Path) -> Iterator[ClickHouse]:
    program = shutil.which("clickhouse-server", path=os.environ["PATH"] + ":/usr/sbin")
    if not program:
        pytest.skip("clickhouse-server is not installed")
    port = free_port()
    (folder / "config.xml").write_text(CONFIG.format(port=port, folder=folder, password=PASSWORD,
                                                     access=ACCESS))
    with started([program, f"--config-file={folder}/config.xml"], cwd=folder, stdout=subprocess.DEVNULL,
                 stderr=subprocess.DEVNULL) as process:
        def is_up() -> bool:
            assert process.poll() is None, "clickhouse-server has ended"
            with contextlib.suppress(OSError):
                return get(f"http://127.0.0.1:{port}/")[0] == 200
            return False

        wait_until(is_up)
        yield ClickHouse(f"http://127.0.0.1:{port}")


# Gets a statement and a function that runs one. Returns the answer, or None to hang up.
Answer = tuple[int, str]
Rule = Callable[[str, Callable[[str], Answer]], Answer | None]


@contextlib.contextmanager
def relay(server: ClickHouse, rule: Rule, certificate: Path | None = None) -> Iterator[str]:
    """Yields its URL. With a certificate, whose file has the key too, it speaks TLS."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            statement = gzip.decompress(self.rfile.read(int(self.headers["Content-Length"]))).decode()
            answer = rule(statement, lambda sql: get(server.url + self.path, body=sql.encode()))
            if answer:
                self.send_response(answer[0])
                self.end_headers()
                self.wfile.write(answer[1].encode())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            listener.socket = context.wrap_socket(listener.socket, server_side=True)
        threading.Thread(target=listener.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"{'https' if certificate else 'http'}://127.0.0.1:{listener.server_port}"
        finally:
            listener.shutdown()
