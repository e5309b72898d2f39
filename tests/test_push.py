"""`memprof push`, into a real ClickHouse."""
import contextlib
import os
import random
import shutil
import signal
import socket
import sqlite3
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pytest

from support import PROGRAMS, ROOT, Argument, Builder, Capture, Memprof, Result, run, started, wait_until
from support.clickhouse import PASSWORD, Answer, ClickHouse, clickhouse_server, relay
from support.network import free_port
from support.scripted import waiting

TABLES = "captures", "pools", "sites", "leaks", "holders", "rss"
Push = Callable[..., Result]
Forward = Callable[[str], Answer]


@pytest.fixture(scope="module")
def running_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[ClickHouse]:
    with clickhouse_server(tmp_path_factory.mktemp("clickhouse")) as server:
        yield server


@pytest.fixture
def server(running_server: ClickHouse) -> ClickHouse:
    running_server.execute("DROP DATABASE IF EXISTS memprof")
    return running_server


@pytest.fixture
def push(memprof: Memprof, tmp_path: Path) -> Push:
    def command(path: Path, url: str, *arguments: Argument, **options: Any) -> Result:
        return memprof.command("push", path, "--to", url, "--spool", tmp_path / "spool", *arguments,
                               **options)

    return command


@pytest.fixture(scope="module")
def capture(memprof: Memprof, scripted: Path) -> Capture:
    """It has rows for every table."""
    capture = memprof.new_capture()
    with waiting(capture, [scripted, "hold=10", "leak=3", "churn=5", "wait", "sleep=31"]) as program:
        memprof.command("snapshot", capture.path)
        program.finish()
    return capture.finished()


def spooled(tmp_path: Path) -> list[Path]:
    return sorted(tmp_path.glob("spool/*/*.json.gz"))


def everything(server: ClickHouse, final: str = "") -> dict[str, list[str]]:
    return {table: sorted(server.execute(f"SELECT * FROM memprof.{table} {final}").splitlines())
            for table in TABLES}


def test_rows_agree_with_sql(server: ClickHouse, push: Push, capture: Capture, tmp_path: Path) -> None:
    odd = "a'b\\\"\n\t=é"
    assert push(capture.path, server.url, "--label", "release=4.2", "--label", f"odd={odd}").stderr == ""
    for columns, table, condition in (
            ("pool, live_bytes, live_count, peak_bytes, total_bytes", "pools", ""),
            ("stack_id, pool, function, callstack, live_bytes, total_count", "sites", ""),
            ("function, kind, bytes, blocks", "leaks", "WHERE kind = 'lost'"),
            ("path, kind, bytes, retained_bytes", "holders", "")):
        expected = sorted(capture.tuples(f"SELECT {columns} FROM {table} {condition}"))
        assert expected and sorted(server.tuples(f"SELECT {columns} FROM memprof.{table}")) == expected
    assert server.column("SELECT rss_bytes FROM memprof.rss") == capture.column(
        "SELECT rss_bytes FROM rss ORDER BY time_ns DESC LIMIT 1")
    (row,) = server.rows("SELECT *, toUInt32(time) AS unix FROM memprof.captures")
    assert (row["host"], row["program"], row["lost_bytes"]) == (socket.gethostname(), "scripted", 3021)
    assert (row["label_keys"], row["label_values"]) == (["release", "odd"], ["4.2", odd])
    assert row["build_id"] == capture.value("SELECT build_id FROM modules WHERE name = 'scripted'")
    assert row["unix"] == int(capture.value("SELECT updated_unix FROM capture_info")) + 1
    assert spooled(tmp_path) == []


@pytest.mark.parametrize("steps, options, lost_bytes", [
    (["hold=3"], [], 0), (["hold=3"], ["--no-leak-scan"], None), (["churn=3"], ["--no-leak-scan"], None),
    (["leak=3"], ["--no-leak-scan", "--sample=1G"], None)])
def test_nothing_lost_takes_a_scan(memprof: Memprof, scripted: Path, server: ClickHouse, push: Push,
                                   steps: list[str], options: list[str], lost_bytes: int | None) -> None:
    push(memprof.run([scripted, *steps], *options).path, server.url)
    assert server.column("SELECT lost_bytes FROM memprof.captures") == [lost_bytes]


def test_twice_counts_once(server: ClickHouse, push: Push, capture: Capture, tmp_path: Path) -> None:
    push(capture.path, server.url)
    once = everything(server)
    shutil.rmtree(tmp_path / "spool")
    push(capture.path, server.url)
    push(shutil.copy(capture.path, tmp_path / "copy.db"), server.url)
    assert everything(server) == once
    push(capture.path, server.url, "--label", "host=other", "--top", 1)
    total = capture.value("SELECT sum(live_bytes) FROM sites")
    assert server.tuples("SELECT function, live_bytes FROM memprof.sites WHERE host = 'other'"
                         " ORDER BY function") == [("(other)", total - 30010), ("hold_here", 30010)]


def test_command_lines_only_on_request(server: ClickHouse, push: Push, capture: Capture) -> None:
    push(capture.path, server.url)
    assert "sleep=31" not in str(everything(server))
    push(capture.path, server.url, "--label", "host=other", "--command-lines")
    assert "sleep=31" in str(everything(server)["captures"])


@pytest.mark.parametrize("fault", ["refused", "answer lost", "cut short"])
def test_a_failure_at_each_statement(server: ClickHouse, push: Push, capture: Capture, tmp_path: Path,
                                     fault: str) -> None:
    push(capture.path, server.url)
    expected = everything(server)
    server.execute("DROP DATABASE memprof")
    failed: set[str] = set()

    def fail_once(statement: str, forward: Forward) -> Answer | None:
        subject = statement.split("\n")[0]
        if subject in failed or not statement.startswith("INSERT"):
            return forward(statement)
        failed.add(subject)
        if fault != "refused":
            forward(statement if fault == "answer lost" else "\n".join(statement.split("\n")[:2]))
        return (503, "busy") if fault == "refused" else None

    with relay(server, fail_once) as url:
        for _ in TABLES:
            assert "the readings wait in" in push(capture.path, url, status=2).stderr
            assert len(spooled(tmp_path)) == 1
        push(capture.path, url)
    assert everything(server, "FINAL" if fault == "cut short" else "") == expected
    assert spooled(tmp_path) == []


def test_an_outage_and_a_kill(memprof: Memprof, server: ClickHouse, scripted: Path, tmp_path: Path) -> None:
    capture, is_up = Capture(memprof, tmp_path / "app.db"), threading.Event()

    def hang(statement: str, forward: Forward) -> Answer | None:
        if is_up.is_set():
            return forward(statement)
        is_up.wait()
        return None

    def await_reading() -> None:
        """The first may have been begun earlier."""
        count = len(spooled(tmp_path))
        wait_until(lambda: len(spooled(tmp_path)) >= count + 2)

    with relay(server, hang) as url:
        command = [memprof.cli, "push", tmp_path / "*.db", "--to", url, "--every", "1s", "--spool",
                   tmp_path / "spool"]
        steps = ["hold=1", "wait", "hold=1", "wait", "hold=1"]
        with waiting(capture, [scripted, *steps]) as program, started(command):
            await_reading()
            program.advance()
            await_reading()
            program.finish()
            assert [path.name for path in capture.finished().path.parent.glob("app.db*")] == ["app.db"]
        taken = {int(path.name.split("-")[0]) for path in spooled(tmp_path)}
        is_up.set()
        with started(command) as pusher:
            wait_until(lambda: not spooled(tmp_path))
            pusher.send_signal(signal.SIGTERM)
            assert pusher.wait(60) == 0
    times = server.column("SELECT toUInt32(time) FROM memprof.captures")
    assert taken <= set(times) and len(times) == len(set(times))
    held = server.column("SELECT sum(live_bytes) FROM memprof.sites WHERE function = 'hold_here'"
                         " GROUP BY time ORDER BY time")
    assert held == sorted(held) and set(held) == {3001, 6002, 9003}
    assert server.column("SELECT lost_bytes FROM memprof.captures ORDER BY time")[::len(times) - 1] == [None,
                                                                                                        0]


def test_the_spool(memprof: Memprof, server: ClickHouse, push: Push, capture: Capture,
                   tmp_path: Path) -> None:
    is_up = False
    with relay(server, lambda statement, forward: forward(statement) if is_up else None) as url:
        for host in range(70):
            push(capture.path, url, "--label", f"host={host}", status=2)
        with started([memprof.cli, "push", capture.path, "--to", url, "--spool", tmp_path / "spool",
                      "--every", "1",
                      "--max-spool", "1K"], stderr=subprocess.PIPE) as pusher:
            assert pusher.stderr and "has reached 1.00 KiB" in pusher.stderr.readline()
            pusher.send_signal(signal.SIGINT)
            assert pusher.wait(60) == 2
        assert len(spooled(tmp_path)) == 70 and spooled(tmp_path)[0].stat().st_mode & 0o777 == 0o600
        os.truncate(spooled(tmp_path)[0], 100)
        is_up = True
        assert "is damaged" in push(capture.path, url, "--max-spool", "1K").stderr
    assert server.tuples("SELECT count(), uniqExact(host) FROM memprof.pools") == [(70, 70)]


def test_credentials(server: ClickHouse, push: Push, capture: Capture, tmp_path: Path) -> None:
    file = tmp_path / "credentials"
    file.write_text("pusher:not-this-one\n")
    message = push(capture.path, server.url, "--credentials-file", file, status=2).stderr
    assert "password" in message and "not-this-one" not in message
    with relay(server, lambda statement, forward: (502, "you sent not-this-one")) as url:
        assert "you sent ***" in push(capture.path, url, "--credentials-file", file, status=2).stderr
    file.write_text(f"pusher:{PASSWORD}\n")
    push(capture.path, server.url, "--credentials-file", file)
    push(capture.path, server.url, env={"CLICKHOUSE_USER": "pusher", "CLICKHOUSE_PASSWORD": PASSWORD})
    push(capture.path, server.url, env={"CLICKHOUSE_USER": "pusher", "CLICKHOUSE_PASSWORD": "other"},
         status=2)
    for url in server.url.replace("//", "//pusher:secret@"), server.url + "/?password=secret":
        message = push(capture.path, url, status=2).stderr
        assert "holds credentials" in message and "secret" not in message
    # The tests' own server, by an address that memprof does not take for loopback.
    elsewhere = server.url.replace("127.0.0.1", "[::ffff:127.0.0.1]")
    assert "unencrypted" in push(capture.path, elsewhere, "--credentials-file", file, status=2).stderr


def test_tls(server: ClickHouse, push: Push, capture: Capture, tmp_path: Path) -> None:
    both = tmp_path / "both.pem"
    both.write_text(run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-keyout", "-", "-subj",
                         "/CN=test",
                         "-addext", "subjectAltName=IP:127.0.0.1"]).stdout)
    with relay(server, lambda statement, forward: forward(statement), both) as url:
        assert "certificate" in push(capture.path, url, status=2).stderr
        push(capture.path, url, "--ca-file", both)
    assert server.column("SELECT count() FROM memprof.captures") == [1]


def test_bad_input(push: Push, capture: Capture, tmp_path: Path) -> None:
    url = f"http://127.0.0.1:{free_port()}"
    (tmp_path / "text.db").write_text("not a capture")
    for message, *arguments in (("cannot reach", capture.path, url),
                                ("takes a URL", capture.path, "file:///x"),
                                ("KEY=VALUE", capture.path, url, "--label", "x"),
                                ("twice", capture.path, url, "--label", "x=1", "--label", "x=2"),
                                ("more than 0", capture.path, url, "--every", "0"),
                                ("no capture matches", tmp_path / "none*.db", url),
                                ("text.db", tmp_path / "text.db", url)):
        assert message in push(*arguments, status=2).stderr
    with relay(ClickHouse(url), lambda statement, forward: (200, "<h1>Welcome</h1>")) as other:
        assert "does not answer as ClickHouse" in push(capture.path, other, status=2).stderr


def test_format_2(server: ClickHouse, push: Push, memprof: Memprof, tmp_path: Path) -> None:
    run(["gunzip", shutil.copy(ROOT / "tests/store/fixtures/format-2-packed.db.gz", tmp_path / "old.db.gz")])
    push(tmp_path / "old.db", server.url, "--top", 0)
    assert dict(server.tuples("SELECT pool, sum(live_bytes) FROM memprof.sites GROUP BY pool")) == dict(
        Capture(memprof, tmp_path / "old.db").tuples("SELECT pool, live_bytes FROM pools"))


def test_only_push_loads_libcurl(memprof: Memprof) -> None:
    for program in memprof.cli, memprof.prefix / "lib/memprof/full":
        assert "libcurl" not in run(["ldd", program]).stdout


def test_a_stack_has_one_key_in_every_build(memprof: Memprof, build: Builder, server: ClickHouse, push: Push,
                                            tmp_path: Path) -> None:
    moved = tmp_path / "moved.c"
    moved.write_text("\n" * 40 + (PROGRAMS / "scripted.c").read_text())
    flags = "-pthread", "-fno-optimize-sibling-calls"
    for program in (build("scripted.c", *flags), build(moved, *flags, "-O0", "-no-pie"),
                    build(moved, *flags, compiler="clang")):
        push(memprof.record([program, "hold=1", "leak=1"]).path, server.url)
    assert server.tuples("SELECT uniqExact(build_id), uniqExact(function) FROM memprof.sites"
                         " WHERE function IN ('hold_here', 'leak_here') GROUP BY stack_key") == [(3, 1),
                                                                                                 (3, 1)]


def test_the_fleet_queries(server: ClickHouse, push: Push, capture: Capture, tmp_path: Path) -> None:
    """Release 2 leaks in leak_here, and one host holds a gigabyte more. FLEET_HOSTS sets the size."""
    hosts, now = int(os.environ.get("FLEET_HOSTS", 12)), time.time()

    def simulate(host: int) -> None:
        folder, release = tmp_path / str(host), 1 + host % 2
        folder.mkdir()
        base = 10**6 + random.Random(host).randrange(10**5) + (host == 7) * 10**9
        for hour in range(3):
            held = {"hold_here": base + hour * 1000, "leak_here": 3021 + (release == 2) * hour * 10**6}
            with contextlib.closing(sqlite3.connect(shutil.copy(capture.path,
                                                                folder / f"{hour}.db"))) as db, db:
                db.execute("UPDATE capture_info SET updated_unix = ?", (now - 60 - (2 - hour) * 3600,))
                db.execute("UPDATE modules SET build_id = ?", (f"0{release}",))
                db.executemany("UPDATE site_totals SET live_bytes = ?2"
                               " WHERE stack_id IN (SELECT id FROM stacks WHERE function = ?1)", held.items())
                db.execute("UPDATE pool_totals SET live_bytes = (SELECT sum(live_bytes) FROM site_totals)")
        capture.memprof.command("push", folder / "*.db", "--to", server.url, "--spool", folder, "--label",
                                f"host=h{host}",
                                "--label", f"release={release}")
        shutil.rmtree(folder)

    def ask(name: str, key: str = "") -> list[dict[str, Any]]:
        began = time.monotonic()
        rows = server.rows((ROOT / f"query/push/queries/{name}.sql").read_text().replace("STACK_KEY", key))
        print(f"{name}: {time.monotonic() - began:.3f} s")
        return rows

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(simulate, range(hosts)))
    print(f"{hosts} hosts pushed in {time.time() - now:.1f} s")
    assert server.tuples("SELECT uniqExact(host), count() FROM memprof.pools") == [(hosts, 3 * hosts)]
    growing = ask("growing_sites")
    assert [(row["site_function"], row["growing_hosts"], row["grown_bytes"]) for row in growing] == [
        ("leak_here", hosts // 2, hosts // 2 * 2 * 10**6), ("hold_here", hosts, hosts * 2000)]
    assert [(row["release"], row["build_id"], row["median_bytes"], row["median_gain_per_hour"])
            for row in ask("site_by_release", growing[0]["stack_key"])] == [
        ("1", "01", 3021, 0), ("2", "02", 2003021, 10**6)]
    first, *others = ask("outlier_hosts")
    assert first["host"] == "h7"
    assert first["excess_bytes"] > 0.99e9 > 100 * max(row["excess_bytes"] for row in others)
