"""The table `heap_edges`, and the paths of `memprof why`, against the graphs that a program says it built."""
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import dataclass

import pytest

from support import Builder, Capture, Memprof, run

ROOTS_OF_BLOCK = 4  # that `why` follows


@dataclass
class Graph:
    """Nodes are allocations' ids."""

    capture: Capture
    nodes: set[int]
    edges: set[tuple[int, int, int]]
    roots: dict[str, int]

    def distances(self, start: int) -> dict[int, int]:
        found = {start: 0}
        for distance in range(len(self.nodes)):
            found |= {to: distance + 1 for source, _, to in self.edges
                      if found.get(source) == distance and to not in found}
        return found


def record_graph(memprof: Memprof, build: Builder, seed: int) -> Graph:
    capture = memprof.record([build("snapshot_answers/random_graph.c", "-pthread"), seed])
    ids = {str(address): number for address, number in capture.tuples(
        "SELECT address, id FROM allocations WHERE function = 'make_node'")}
    lines = [line.split() for line in capture.result.stdout.splitlines()]
    return Graph(capture, set(ids.values()),
                 {(ids[line[1]], int(line[2]), ids[line[3]]) for line in lines
                  if line[0] == "edge" and line[1] != line[3]},
                 {line[1]: ids[line[2]] for line in lines if line[0] == "root"})


@pytest.fixture(scope="module", params=range(4))
def graph(memprof: Memprof, build: Builder, request: pytest.FixtureRequest) -> Graph:
    return record_graph(memprof, build, request.param)


@pytest.fixture(scope="module")
def one_graph(memprof: Memprof, build: Builder) -> Graph:
    return record_graph(memprof, build, 7)


def test_every_pointer_is_a_row(graph: Graph) -> None:
    to_nodes = f"FROM heap_edges WHERE snapshot = 'built' AND to_id IN ({str(graph.nodes)[1:-1]})"
    edges = graph.capture.tuples(f"SELECT from_id, offset, to_id {to_nodes} AND root IS NULL")
    assert sorted(edges) == sorted(graph.edges)
    assert dict(graph.capture.tuples(f"SELECT root, to_id {to_nodes} AND from_id IS NULL")) == graph.roots


def test_why_finds_the_nearest_roots(graph: Graph) -> None:
    distances = {name: graph.distances(start) for name, start in graph.roots.items()}
    for node in graph.nodes:
        paths = graph.capture.memprof.rows("why", graph.capture.path, "--allocation", node)
        reaching = {name: found[node] for name, found in distances.items() if node in found}
        if reaching:
            nearest = sorted(reaching.values())[:ROOTS_OF_BLOCK]
            assert sorted(reaching[path["root"]] for path in paths) == nearest
            continue
        (path,) = paths
        assert (path["kind"], path["root"]) == ("lost", None)
        if graph.capture.value(f"SELECT kind FROM allocations WHERE id = {node}") == "lost":
            reached = graph.distances(node)
            way_back = [reached[source] + 1 for source, _, to in graph.edges
                        if to == node and source in reached]
            assert (path["cycle"] or "").count("->") == min(way_back, default=0)


CONDITIONS = ["1", "from_id = {node}", "to_id = {node}", "to_id = '{node}'", "to_id = {node}.5",
              "from_id = {node} OR to_id = {node}", "from_id IS NULL", "root GLOB 'root_*'",
              "root = 'root_a'", "snapshot = 'BUILT'", "snapshot = 'BUILT' COLLATE NOCASE",
              "snapshot = NULL", "to_id = NULL", "snapshot_id = 1 AND from_id > {node}", "snapshot_id = 99",
              """to_id IN (WITH RECURSIVE held(id) AS (SELECT to_id FROM heap_edges WHERE root = 'root_b'
                 UNION SELECT to_id FROM held JOIN heap_edges ON from_id = id) SELECT id FROM held)"""]


@pytest.mark.parametrize("condition", CONDITIONS)
def test_every_client_gets_the_same_rows(one_graph: Graph, condition: str) -> None:
    sql = "SELECT * FROM heap_edges WHERE " + condition.format(node=min(one_graph.edges)[2])
    capture = one_graph.capture
    plain, extended, ours = (Counter(tuple(row.items()) for row in rows) for rows in (
        capture.sqlite(sql), capture.sqlite(sql, extension=True), capture.query(sql)))
    assert plain == extended == ours


def test_many_pointers_stay_packed_until_they_are_expanded(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("snapshot_answers/many_pointers.c")])
    sql = "SELECT count(*) AS count, sum(offset) AS offsets FROM heap_edges WHERE from_id IN (" \
          "SELECT to_id FROM heap_edges WHERE root = 'g_table')"
    expected = [{"count": 300_000, "offsets": 8 * sum(range(300_000))}]
    assert capture.sqlite("SELECT count(*) > 0 AS found FROM allocations") == [{"found": 1}]
    assert "memprof expand" in run(["sqlite3", capture.path, sql], status=1).stderr
    assert capture.query(sql) == capture.sqlite(sql, extension=True) == expected
    for _ in range(2):
        assert "pointers" in memprof.command("expand", capture.path).stdout
        assert capture.sqlite(sql) == expected


def test_a_damaged_graph_never_crashes(memprof: Memprof, one_graph: Graph) -> None:
    capture = memprof.new_capture()
    shutil.copy(one_graph.capture.path, capture.path)
    update = "UPDATE graph_chunks SET data = ? WHERE rowid = ?"
    with closing(sqlite3.connect(capture.path, isolation_level=None)) as database:
        database.execute("PRAGMA synchronous = OFF")
        for row, blob in database.execute("SELECT rowid, data FROM graph_chunks").fetchall():
            for damaged in blob[:-1] + bytes([blob[-1] ^ 0x55]), blob[:len(blob) // 2]:
                database.execute(update, [damaged, row])
                for command in ["why", "--function", "make_node"], ["query", "SELECT * FROM heap_edges"]:
                    result = memprof.command(command[0], capture.path, *command[1:], status=None)
                    assert result.returncode in (0, 2)
            database.execute(update, [blob, row])
