"""The guide's recipe for what a level left behind, and repeated marks in every command."""
import os
import re
from pathlib import Path

import pytest

from support import ROOT, Builder, Capture, Memprof, run

SECOND = ("--from", "load#2", "--to", "unloaded#2")
OPERANDS = {"watch": ["--count=1"], "annotate": ["load_level"], "check": ["--max-peak=1G"],
            "export": ["--format=folded", "-o", "/dev/stdout"]}


@pytest.fixture(scope="module")
def program(build: Builder) -> Path:
    return build("waste/levels.cpp", name="game")


@pytest.fixture(scope="module")
def game(memprof: Memprof, program: Path) -> Capture:
    return memprof.record([program])


def test_the_recipe_as_it_is_written(memprof: Memprof, program: Path, tmp_path: Path) -> None:
    section = (ROOT / "docs" / "guide.md").read_text().split("## What did this level leave behind")[1]
    (tmp_path / "game").symlink_to(program)
    path = {"PATH": f"{memprof.cli.parent}:{os.environ['PATH']}"}
    lines = section.split("```sh\n")[1].split("```")[0].splitlines()
    _, leaks, holders, why, check = (run(["bash", "-c", line], path, cwd=tmp_path).stdout for line in lines)
    # The second level's icon has 200,000 bytes.
    assert re.search(r"freed later +195 KiB +1 +heap +Texture::Texture", leaks)
    assert re.search(r"195 KiB .* g_events\.listeners\[]\.icon ", holders)
    assert "195 KiB in 1 block: g_events.listeners[].icon->pixels" in why
    assert "retained: 195 KiB" in check
    assert "font" not in leaks + holders + why


def test_every_command_takes_a_repeated_mark(memprof: Memprof, game: Capture) -> None:
    start, end = (game.column(f"SELECT time_ns FROM {table} ORDER BY 1")[1]
                  for table in ("messages", "snapshots"))
    commands = [command for command in re.findall(r"^  ([a-z]+)  ", memprof.command("--help").stdout, re.M)
                if re.search(r"^  --from", memprof.command(command, "--help").stdout, re.M)]
    assert len(commands) > 15
    for command in commands:
        line = [command, game.path, *([game.path] if command == "diff" else OPERANDS.get(command, []))]
        by_mark = memprof.command(*line, *SECOND, status=None)
        by_time = memprof.command(*line, f"--from={start}ns", f"--to={end}ns", status=None)
        assert (by_mark.returncode, by_mark.stdout) == (by_time.returncode, by_time.stdout), command
        assert by_mark.returncode == 0 or command == "zones", by_mark.stderr
        assert "'load' #1 to #3" in memprof.command(*line, "--from=load#4", status=2).stderr, command


@pytest.mark.parametrize("options, complaint", [
    (["--from", "load#x"], "'load' #1 to #3"), (["--from", "load#" + "9" * 30], "'load' #1 to #3"),
    (["--to", "unloaded#0"], "'unloaded' #1 to #3"), (["--snapshot", "unloaded#4"], "'unloaded' #1 to #3"),
    (["--from", "load#3", "--to", "load"], "no 'load' comes after the window's start"),
    (["--from", "lode#2"], "the capture has 'load' (#1 to #3), 'unloaded' (#1 to #3)")])
def test_a_wrong_number(memprof: Memprof, game: Capture, options: list[str], complaint: str) -> None:
    assert complaint in memprof.command("leaks", game.path, *options, status=2).stderr
