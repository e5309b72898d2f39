"""Talking to the servers that tests start on loopback."""
import socket
import urllib.error
import urllib.request
from collections.abc import Mapping

from .processes import PATIENCE_S


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port: int = listener.getsockname()[1]
        return port


def get(url: str, headers: Mapping[str, str] | None = None, body: bytes | None = None) -> tuple[int, str]:
    """The status and the text of the answer. With a body it is a POST."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        answer = direct.open(urllib.request.Request(url, body, dict(headers or {})), timeout=PATIENCE_S)
    except urllib.error.HTTPError as refusal:
        answer = refusal
    with answer:
        return answer.status, answer.read().decode(errors="replace")
