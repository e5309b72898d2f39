"""Holders and types of random graphs, against a model that cuts pointers and sees what is still reached."""
import random
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from support import Builder, Capture, Memprof, Row

KINDS = ["red", "green", "blue"]
POINTERS, NODE_BYTES, GRAPHS = 6, 1000, 60
Source = int | str  # a node or a global


@dataclass
class Graph:
    """Pointer i of a node, and global i, lead to a node of kind i % 3."""

    kinds: list[int]
    edges: dict[tuple[Source, int], int]

    def text(self) -> str:
        words = [len(self.kinds), *(self.edges.get((f"g{i}", i), -1) for i in range(POINTERS))]
        for node, kind in enumerate(self.kinds):
            words += [kind, *(self.edges.get((node, i), -1) for i in range(POINTERS))]
        return " ".join(map(str, words))

    def reached(self, is_cut: Callable[[Source], bool] = lambda source: False) -> set[int]:
        seen: set[int] = set()
        pending: list[Source] = [f"g{i}" for i in range(POINTERS)]
        while pending:
            source = pending.pop()
            targets = {self.edges.get((source, i), -1) for i in range(POINTERS)} - seen - {-1}
            if not is_cut(source):
                seen |= targets
                pending += targets
        return seen

    def freed_with(self, source: Source) -> set[int]:
        return self.reached() - self.reached(lambda other: other == source) | ({source} & self.reached())


def random_graph(chance: random.Random) -> Graph:
    """A forest, in which some nodes point back to their parents, and some anywhere."""
    kinds = [chance.randrange(chance.choice([1, 3, 3])) for _ in range(chance.randint(1, 120))]
    graph = Graph(kinds, {})

    def link(source: Source, target: int) -> None:
        places = [i for i in range(kinds[target], POINTERS, 3) if (source, i) not in graph.edges]
        if places and source != target:
            graph.edges[source, chance.choice(places)] = target

    def link_global(target: int) -> None:
        i = kinds[target] + chance.choice([0, 3])
        graph.edges.setdefault((f"g{i}", i), target)

    reach, backward = chance.choice([1, 3, 200]), chance.choice([0, 0.3, 1])
    for node in range(len(kinds)):
        if node == 0 or chance.random() < 0.03:
            link_global(node)
            continue
        parent = chance.randrange(max(node - reach, 0), node)
        link(parent, node)
        if chance.random() < backward:
            link(node, parent)
    for _ in range(chance.choice([0, 2, 5, 20, 100])):
        link(chance.randrange(len(kinds)), chance.randrange(len(kinds)))
    if chance.random() < 0.3:
        link_global(chance.randrange(len(kinds)))
    return graph


def size_of(nodes: set[int]) -> int:
    return sum(NODE_BYTES + node for node in nodes)


def by_snapshot(capture: Capture, sql: str) -> list[list[Row]]:
    rows = capture.sqlite(sql)
    return [[row for row in rows if row["snapshot_id"] == number + 1] for number in range(GRAPHS)]


def check_holders(graph: Graph, holders: list[Row], holder_of: dict[int, int]) -> None:
    reached = graph.reached()
    assert set(holder_of) == set(range(len(graph.kinds)))
    by_id = {holder["id"]: holder for holder in holders}
    below = {holder["id"]: {node for node, id in holder_of.items() if holder["id"] <= id <= holder["last_id"]}
             for holder in holders}
    tops = {holder["path"]: below[holder["id"]] for holder in holders if not holder["parent_id"]}
    for name in (f"g{i}" for i in range(POINTERS)):
        assert tops.pop(name, set()) == graph.freed_with(name)
    assert tops.pop("[lost]", set()) == set(holder_of) - reached
    assert all(path.startswith("(shared") for path, nodes in tops.items() if nodes)

    for node in reached:
        assert graph.freed_with(node) <= below[holder_of[node]]
    for holder in holders:
        nodes = below[holder["id"]]
        if not nodes:
            continue
        assert (holder["retained_bytes"], holder["retained_blocks"]) == (size_of(nodes), len(nodes))
        if holder["parent_id"] not in by_id or not nodes <= reached:
            continue
        # Whatever leads into it from outside comes from its parent, and by the member that it is named after.
        for (source, index), target in graph.edges.items():
            if target not in nodes or source in nodes or (isinstance(source, int) and source not in reached):
                continue
            assert isinstance(source, int) and source in below[holder["parent_id"]]
            if holder["kind"] == "member":
                assert holder_of[source] == holder["parent_id"]
                assert holder["name"] in (f"->p{index}", f"->{{make_{KINDS[graph.kinds[target]]}}}")


def check_types(graph: Graph, types: list[Row]) -> None:
    reached = graph.reached()
    found = {row["type"]: (row["bytes"], row["retained_bytes"]) for row in types if row["type"] in KINDS}
    for kind, name in enumerate(KINDS):
        nodes = {node for node in reached if graph.kinds[node] == kind}
        retained = {freed for node in nodes for freed in graph.freed_with(node)}
        assert found.get(name, (0, 0)) == (size_of(nodes), size_of(retained))


@pytest.mark.parametrize("flag", ["-g", "-g0"])
def test_retained_sizes_are_what_a_cut_would_free(memprof: Memprof, build: Builder, flag: str) -> None:
    chance = random.Random(flag)
    graphs = [random_graph(chance) for _ in range(GRAPHS)]
    capture = memprof.record([build("holders/given_graph.c", "-pthread", flag)],
                             input="\n".join(graph.text() for graph in graphs))
    holders = by_snapshot(capture, "SELECT * FROM holders")
    types = by_snapshot(capture, "SELECT * FROM types")
    blocks = by_snapshot(capture, f"SELECT * FROM holder_accounts WHERE bytes / 200 = {NODE_BYTES} / 200")
    for number, graph in enumerate(graphs):
        holder_of = {row["bytes"] - NODE_BYTES: row["holder_id"] for row in blocks[number]}
        check_holders(graph, holders[number], holder_of)
        if flag == "-g":
            check_types(graph, types[number])
    assert {row["kind"] for rows in holders for row in rows if row["parent_id"]} == {"member", "shared"}
