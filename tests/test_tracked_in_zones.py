"""Frames and zones count tracked blocks and say so, and --untracked leaves them out."""
import json

import pytest

from support import Builder, Capture, Memprof

# The options, and what each call of the zone then allocates.
CASES = [([], 6, 420), (["--untracked"], 1, 100)]


@pytest.fixture(scope="module")
def game(memprof: Memprof, build: Builder) -> Capture:
    return memprof.record([build("arena_game.c")])


@pytest.mark.parametrize("options, count, size", CASES)
def test_frames_and_zones(memprof: Memprof, game: Capture, options: list[str], count: int, size: int) -> None:
    frames = memprof.rows("frames", game.path, *options)
    assert [(row["alloc_count"], row["alloc_bytes"]) for row in frames[1:]] == [(count, size)] * 3
    (zone,) = memprof.rows("zones", game.path, "--zone", "play", *options)
    assert (zone["alloc_count"], zone["alloc_bytes"]) == (4 * count, 4 * size)
    for command in ("frames", "zones"):
        assert ("tracked blocks" in memprof.command(command, game.path, *options).stdout) == (not options)


@pytest.mark.parametrize("options, count, size", CASES)
def test_budgets(memprof: Memprof, game: Capture, options: list[str], count: int, size: int) -> None:
    for budget, limit in ("--max-zone-allocs", count), ("--max-zone-bytes", size):
        memprof.command("check", game.path, budget, f"play={limit}", *options)
        memprof.command("check", game.path, budget, f"play={limit - 1}", *options, status=1)


@pytest.mark.parametrize("options, count, size", CASES)
def test_the_trace(memprof: Memprof, game: Capture, options: list[str], count: int, size: int) -> None:
    trace = memprof.command("export", game.path, "--format", "chrome", "-o", "-", *options).stdout
    events = json.loads(trace)["traceEvents"]
    for name in ("play", "frame"):
        amounts = [(event["args"]["alloc_count"], event["args"]["alloc_bytes"])
                   for event in events if event["name"] == name]
        assert amounts[1:] == [(count, size)] * 3
    assert any(event["name"] == "arena (tracked)" for event in events) == (not options)
