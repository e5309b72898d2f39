"""`memprof serve`, as Prometheus and pprof see it."""
import contextlib
import http.client
import json
import re
import shutil
import signal
import sqlite3
import subprocess
import threading
import urllib.parse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

from support import ROOT, Argument, Builder, Capture, Memprof, run, started, wait_until
from support.network import free_port, get
from support.scripted import waiting

TOKEN = "c2VjcmV0-token"
SAMPLE = re.compile(r'^memprof_(\w+)(?:\{(.*)\})? (-?\d+)$')
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


@dataclass
class Scrape:
    text: str

    def samples(self, name: str, **wanted: Argument) -> list[tuple[dict[str, str], int]]:
        found = []
        for match in map(SAMPLE.match, self.text.split("\n")):
            if match and match[1] == name:
                labels = {key: json.loads(f'"{text}"', strict=False)
                          for key, text in LABEL.findall(match[2] or "")}
                if all(labels[key] == str(value) for key, value in wanted.items()):
                    found.append((labels, int(match[3])))
        return found

    def values(self, name: str, **wanted: Argument) -> list[int]:
        return [value for _, value in self.samples(name, **wanted)]

    def by(self, label: str, name: str) -> dict[str, int]:
        return {labels[label]: value for labels, value in self.samples(name)}


@dataclass
class Server:
    url: str
    pid: int

    def scrape(self) -> Scrape:
        status, text = get(self.url + "/metrics")
        assert status == 200
        return Scrape(text)


@contextlib.contextmanager
def serve(memprof: Memprof, *arguments: Argument) -> Iterator[Server]:
    access = [] if "--token-file" in arguments else ["--no-token"]
    with started([memprof.cli, "serve", *arguments, *access]) as process:
        assert process.stdout
        yield Server(process.stdout.readline().strip(), process.pid)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0


def pprof(url: str, folder: Path, *options: str) -> str:
    return run(["go", "tool", "pprof", "-nodefraction=0", "-unit=B", *options, url], {"HOME": folder}).stdout


def flat(report: str) -> dict[str, int]:
    return {name: int(value) for value, name in re.findall(r"^ *(-?\d+)B .*% +(\S+)$", report, re.M)}


@pytest.fixture(scope="module")
def engine(memprof: Memprof, engine_program: Path) -> Capture:
    return memprof.run([engine_program, 20])


@pytest.fixture
def token_file(tmp_path: Path) -> Path:
    (tmp_path / "token").write_text(TOKEN + "\n")
    return tmp_path / "token"


def test_metrics_agree_with_sql(memprof: Memprof, engine: Capture) -> None:
    with serve(memprof, engine.path, "--top", 3) as server:
        scrape = server.scrape()
    assert run(["promtool", "check", "metrics"], input=scrape.text).stderr == ""
    assert scrape.by("pool", "pool_live_bytes") == dict(engine.tuples("SELECT pool, live_bytes FROM pools"))
    assert scrape.values("heap_live_bytes") == engine.column("SELECT sum(live_bytes) FROM processes")
    assert scrape.values("heap_allocations_total") == engine.column("SELECT sum(total_count) FROM processes")
    lost = engine.value("SELECT sum(bytes) FROM leaks WHERE kind IN ('lost', 'indirect')")
    assert scrape.values("lost_bytes") == [lost] == [sum(scrape.values("site_lost_bytes"))]
    sites = engine.column("SELECT live_bytes FROM sites ORDER BY 1 DESC")
    assert scrape.values("site_live_bytes") == [*sites[:3], sum(sites[3:])]
    assert scrape.values("site_live_bytes", function="(other)") == [sum(sites[3:])]
    assert scrape.values("capture_running") == [0]
    documented = (ROOT / "docs" / "serve.md").read_text()
    assert [name for name in re.findall(r"^# TYPE memprof_(\w+)", scrape.text, re.M)
            if f"`{name}`" not in documented] == []


def test_a_running_program(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    with serve(memprof, capture.path.parent / "*") as server:
        assert server.scrape().values("captures") == [0]
        assert get(server.url + "/debug/pprof/heap")[0] == 404
        with waiting(capture, [scripted, "hold=10", "leak=3", "wait", "hold=5", "wait"]) as program:
            scrape = server.scrape()
            assert scrape.by("capture", "capture_up") == {str(capture.path): 1}
            assert scrape.values("site_live_bytes", function="hold_here", program="scripted") == [30010]
            assert scrape.values("lost_bytes") == [] and scrape.values("unknown_bytes") > [30010]
            assert "hold=10" not in scrape.text
            program.advance()
            memprof.command("snapshot", capture.path)
            wait_until(lambda: server.scrape().values("rss_part_bytes"))
            scrape = server.scrape()
            assert sum(scrape.values("site_live_bytes", function="hold_here")) == 45015
            assert scrape.values("lost_bytes") == scrape.values("site_lost_bytes",
                                                                function="leak_here") == [3021]
            assert [sum(scrape.values("rss_part_bytes"))] == scrape.values("rss_bytes", executable=scripted)
            assert wait_until(lambda: server.scrape().values("collector_rss_bytes"))[0] > 1 << 20
            assert scrape.values("capture_running") == scrape.values("capture_processes") == [1]
            for link in Path(f"/proc/{server.pid}/fd").iterdir():
                with contextlib.suppress(FileNotFoundError):
                    assert link.readlink().parent != capture.path.parent
            program.finish()
        assert list(capture.finished().path.parent.iterdir()) == [capture.path]
        assert server.scrape().values("capture_running") == [0]
        capture.path.unlink()
        assert server.scrape().values("capture_up") == []


def test_ended_and_damaged_captures(memprof: Memprof, engine: Capture, tmp_path: Path) -> None:
    for name in "named.capture", "old.db", "new.db":
        shutil.copy(engine.path, tmp_path / name)
        run(["touch", "-d", "2001-01-01" if name == "new.db" else "2000-01-01", tmp_path / name])
    (tmp_path / "damaged.db").write_bytes(engine.path.read_bytes()[:5000])
    with serve(memprof, tmp_path / "*.db", tmp_path / "named.capture", tmp_path / "ne?.db", "--ended",
               2) as server:
        up = server.scrape().by("capture", "capture_up")
    assert {Path(path).name: value for path, value in up.items()} == {"named.capture": 1, "new.db": 1,
                                                                      "damaged.db": 0}
    assert "damaged.db" in memprof.command("serve", tmp_path / "damaged.db", "--no-token", status=2).stderr


def test_names_stay_text_and_pools_are_bounded(memprof: Memprof, engine: Capture, tmp_path: Path) -> None:
    path = shutil.copy(engine.path, tmp_path / 'a"b[1].db')
    odd = 'é"} 1\nmemprof_captures{a="\\'
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.executemany("INSERT INTO pool_totals VALUES (NULL, CAST(? AS TEXT), ?, 1, 1, 1, 1, 1)",
                       [(odd, 1 << 40), (b"\xfe", 1 << 41), (b"\xff", 1 << 42),
                        *((i, 1) for i in range(500))])
        (total,) = db.execute("SELECT sum(live_bytes) FROM pools").fetchone()
    with serve(memprof, path) as server:
        scrape = server.scrape()
    run(["promtool", "check", "metrics"], input=scrape.text)
    pools = scrape.by("pool", "pool_live_bytes")
    assert pools[odd] == 1 << 40 and len(pools) == 101 and sum(pools.values()) == total


def test_format_2(memprof: Memprof, tmp_path: Path) -> None:
    shutil.copy(ROOT / "tests/store/fixtures/format-2-packed.db.gz", tmp_path / "old.db.gz")
    run(["gunzip", tmp_path / "old.db.gz"])
    with serve(memprof, tmp_path / "old.db") as server:
        assert server.scrape().by("pool", "pool_live_bytes") == dict(
            Capture(memprof, tmp_path / "old.db").tuples("SELECT pool, live_bytes FROM pools"))
        assert flat(pprof(server.url + "/debug/pprof/allocs", tmp_path, "-top"))


def test_pprof_sees_what_go_would_serve(memprof: Memprof, engine: Capture, token_file: Path,
                                        tmp_path: Path) -> None:
    with serve(memprof, engine.path, "--token-file", token_file) as server:
        url = server.url.replace("//", f"//:{TOKEN}@") + "/debug/pprof/"
        raw = pprof(url + "heap", tmp_path, "-raw")
        assert "\nalloc_objects/count alloc_space/bytes inuse_objects/count inuse_space/bytes\n" in raw
        for profile, kind, column in ("heap", "inuse", "live_bytes"), ("allocs", "alloc", "total_bytes"):
            report = pprof(url + profile, tmp_path, "-top")
            assert f"Type: {kind}_space" in report
            assert f" of {engine.value(f'SELECT sum({column}) FROM processes')}B total" in report
        pool, size = engine.tuples("SELECT pool, live_bytes FROM pools ORDER BY 2 DESC")[0]
        assert f" of {size}B total" in pprof(url + f"heap?pool={pool}", tmp_path, "-top")


def test_pprof_of_several_programs(memprof: Memprof, build: Builder, scripted: Path, tmp_path: Path) -> None:
    one, two = Capture(memprof, tmp_path / "one.db"), Capture(memprof, tmp_path / "two.db")
    other = build("scripted.c", "-pthread", "-O0", name="other")
    with serve(memprof, tmp_path / "*.db") as server, waiting(one, [scripted, "hold=10", "wait"]) as first, \
            waiting(two, [other, "leak=2", "hold=1", "wait"]) as second:
        url = server.url + "/debug/pprof/heap"
        both = flat(pprof(url, tmp_path, "-top"))
        assert (both["hold_here"], both["leak_here"]) == (33011, 2014)
        assert flat(pprof(url + "?capture=two.db&gc=1", tmp_path, "-top"))["hold_here"] == 3001
        second.finish()
        two.finished()
        assert flat(pprof(url, tmp_path, "-top"))["hold_here"] == 30010
        first.finish()


def test_pprof_of_changes(memprof: Memprof, scripted: Path, tmp_path: Path) -> None:
    capture = memprof.new_capture()
    with waiting(capture, [scripted, "hold=10", "wait", *["leak=1", "wait"] * 2000]) as program, \
            serve(memprof, capture.path) as server:
        done = threading.Event()

        def leak() -> None:
            while not done.wait(0.05):
                program.advance()

        leaker = threading.Thread(target=leak)
        leaker.start()
        try:
            changes = flat(pprof(server.url + "/debug/pprof/heap?seconds=1", tmp_path, "-top"))
        finally:
            done.set()
            leaker.join()
        assert changes.keys() == {"leak_here"} and changes["leak_here"] % 1007 == 0
        assert get(server.url + "/debug/pprof/heap?seconds=x")[0] == 400
        # A client that still waits does not hold up the server's end.
        client = http.client.HTTPConnection(urllib.parse.urlsplit(server.url).netloc)
        client.request("GET", "/debug/pprof/heap?seconds=3600")
        server.scrape()
    client.close()


def test_access(memprof: Memprof, engine: Capture, token_file: Path) -> None:
    def refusal(*options: Argument) -> str:
        return memprof.command("serve", engine.path, *options, status=2).stderr

    with serve(memprof, engine.path, "--token-file", token_file) as server:
        assert server.url.startswith("http://127.0.0.1:")
        for path in "/", "/metrics", "/debug/pprof/heap", "/debug/pprof/allocs":
            assert get(server.url + path)[0] == 401
            for token, status in ("", 401), (TOKEN[:-1], 401), (TOKEN + "x", 401), (TOKEN, 200):
                assert get(server.url + path, {"Authorization": f"Bearer {token}"})[0] == status
        assert "in use" in refusal("--no-token", "--port", server.url.split(":")[-1])
    with serve(memprof, engine.path) as server:
        assert get(server.url + "/metrics", {"Host": "example.com"})[0] == 403
    assert "--token-file" in refusal()
    assert "either" in refusal("--no-token", "--token-file", token_file)
    assert "only for a loopback address" in refusal("--no-token", "--listen", "0.0.0.0")
    assert "not a numeric" in refusal("--token-file", token_file, "--listen", "here")
    token_file.write_text("\n")
    assert "must hold a token" in refusal("--token-file", token_file)


def test_prometheus_scrapes_it(memprof: Memprof, engine: Capture, token_file: Path, tmp_path: Path) -> None:
    address = f"127.0.0.1:{free_port()}"
    with serve(memprof, engine.path, "--token-file", token_file) as server:
        (tmp_path / "prometheus.yml").write_text(json.dumps({
            "rule_files": [str(ROOT / "query/monitor/alerts.yml")],
            "scrape_configs": [{"job_name": "memprof", "scrape_interval": "2s",
                                "authorization": {"credentials_file": str(token_file)},
                                "static_configs": [{"targets": [server.url.removeprefix("http://")]}]}]}))

        def pools() -> dict[str, int]:
            with contextlib.suppress(OSError):
                status, text = get(f"http://{address}/api/v1/query?query=memprof_pool_live_bytes")
                if status == 200:
                    return {row["metric"]["pool"]: int(row["value"][1])
                            for row in json.loads(text)["data"]["result"]}
            return {}

        with started(["prometheus", f"--config.file={tmp_path}/prometheus.yml",
                      f"--web.listen-address={address}",
                      f"--storage.tsdb.path={tmp_path}/data"], stderr=subprocess.DEVNULL):
            assert wait_until(pools) == dict(engine.tuples("SELECT pool, live_bytes FROM pools"))


def test_alerts(tmp_path: Path) -> None:
    minutes = range(360)
    pools = {
        "leaks": [t * 50_000 for t in minutes],
        "leaks under spikes": [t * 50_000 + (t % 20 == 7) * 10**9 for t in minutes],
        "level": [10**9 for _ in minutes],
        "sawtooth": [t % 25 * 10**7 for t in minutes],
        "fills": [min(t, 100) * 10**7 for t in minutes],
        "steps up": [10**9 * (t > 200) for t in minutes],
    }
    series = {f'memprof_pool_live_bytes{{program="app",pool="{pool}"}}': values
              for pool, values in pools.items()}
    for name, values in {"capture_running": [1 for _ in minutes],
                         "lost_bytes": [max(t - 200, 0) * 10**5 for t in minutes],
                         "capture_commit_time_seconds": [min(t, 280) * 60 for t in minutes]}.items():
        series[f'memprof_{name}{{program="app"}}'] = values

    def alert(severity: str, summary: str, **labels: str) -> dict[str, object]:
        return {"exp_labels": {"severity": severity, "program": "app", **labels},
                "exp_annotations": {"summary": summary}}

    firing = {
        "MemprofSteadyGrowth": [alert("warning", f"Pool {pool} of app grows by 2.861MiB an hour", pool=pool)
                                for pool in ("leaks", "leaks under spikes")],
        "MemprofLosingMemory": [alert("warning", "app keeps losing memory")],
        "MemprofNotRecording": [alert("info", "The figures of  are stale or incomplete")],
    }
    inputs = [{"series": name, "values": " ".join(map(str, values))} for name, values in series.items()]
    checks = [{"eval_time": time, "alertname": name, "exp_alerts": alerts if time == "5h" else []}
              for time in ("2h", "5h") for name, alerts in firing.items()]
    (tmp_path / "test.yml").write_text(json.dumps({
        "rule_files": [str(ROOT / "query/monitor/alerts.yml")],
        "tests": [{"interval": "1m", "input_series": inputs, "alert_rule_test": checks}]}))
    result = run(["promtool", "test", "rules", tmp_path / "test.yml"], status=None)
    assert result.returncode == 0, result.stdout + result.stderr
