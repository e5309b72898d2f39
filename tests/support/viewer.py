"""A running `memprof view`, and questions to it."""
import contextlib
import http.client
import json
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from .processes import PATIENCE_S, Argument, started
from .product import Memprof


@dataclass
class Viewer:
    url: str
    process: subprocess.Popen[str]

    @property
    def root(self) -> str:
        """The path of the page, which holds the token."""
        return urlsplit(self.url).path

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=PATIENCE_S)

    def fetch(self, path: str, method: str = "GET",
              headers: Mapping[str, str] | None = None) -> tuple[int, str]:
        with contextlib.closing(self.connect()) as connection:
            connection.request(method, path, headers=dict(headers or {}))
            response = connection.getresponse()
            return response.status, response.read().decode()

    def path(self, question: str, **arguments: Argument) -> str:
        """A trailing underscore is taken off an argument's name, for the sake of `from`."""
        query = urlencode({name.rstrip("_"): value for name, value in arguments.items()})
        return f"{self.root}api/{question}?{query}"

    def ask(self, question: str, **arguments: Argument) -> Any:
        status, text = self.fetch(self.path(question, **arguments))
        assert status == 200, text
        return json.loads(text)

    def refusal(self, question: str, **arguments: Argument) -> str:
        status, text = self.fetch(self.path(question, **arguments))
        assert status == 400, text
        return text


@contextlib.contextmanager
def viewing(memprof: Memprof, capture: Path, *options: Argument,
            env: Mapping[str, Argument] | None = None) -> Iterator[Viewer]:
    """Without `env`, which may name a stand-in for the browser, none is started."""
    with started([memprof.cli, "view", capture, *options, *([] if env else ["--no-open"])], env) as process:
        assert process.stdout
        url = process.stdout.readline().strip()
        assert url.startswith("http://127.0.0.1:"), url
        yield Viewer(url, process)
        process.terminate()
        assert process.wait(PATIENCE_S) == 0
