"""The manual page and the completions know every command and option that --help does."""
import os
import pty
import re
import select
import shlex
from pathlib import Path

import pytest

from support import ROOT, Memprof, run, started

BASH_COMPLETE = """source <("$0" generate bash); COMP_WORDS=(memprof "$@") COMP_CWORD=$#
_memprof; printf '%s\\n' "${COMPREPLY[@]}"
"""


@pytest.fixture(scope="module")
def options(memprof: Memprof) -> dict[str, set[str]]:
    """The long options of each command."""
    commands = re.findall(r"^  ([a-z]+)  ", memprof.command("--help").stdout, re.M)
    assert {"run", "check"} <= set(commands)
    return {
        command: set(re.findall(r"^  (?:-\w, )?(--[a-z-]+)",
                                memprof.command(command, "--help").stdout, re.M))
        for command in commands
    }


def test_manual_page(memprof: Memprof, options: dict[str, set[str]]) -> None:
    page = run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=300n"],
               input=memprof.command("generate", "man").stdout)
    assert page.stderr == ""
    sections = dict(re.findall(r"^   memprof (\w+)(.*?)(?=^ {0,3}\S)", page.stdout, re.M | re.S))
    assert sections.keys() == options.keys()
    for command, section in sections.items():
        assert options[command] - {"--help"} <= set(re.findall(r"--[a-z-]+", section))
    assert "Only stacks through this function" in page.stdout


def bash_completes(memprof: Memprof, *words: str, folder: Path = ROOT) -> set[str]:
    return set(run(["bash", "-c", BASH_COMPLETE, memprof.cli, *words], cwd=folder).stdout.splitlines()) - {""}


def test_bash_knows_commands_and_options(memprof: Memprof, options: dict[str, set[str]]) -> None:
    assert bash_completes(memprof, "") == {*options, "help", "--help", "--version"}
    for command, expected in options.items():
        assert bash_completes(memprof, command, "--") == expected


@pytest.mark.parametrize("words, expected", [
    (["export", "--format", "f"], {"folded", "flamegraph"}), (["top", "--format", "=", "j"], {"json"}),
    (["top", "--tree", "="], {"callers", "callees"}), (["diff", "--by", "l"], {"live", "lost", "leaked"}),
    (["leaks", "my"], {"my run.db"}), (["export", "-o", ""], {"my run.db"}), (["top", "--pool", ""], set()),
    (["run", "--", "app", "--de"], set())])
def test_bash_completes_arguments(memprof: Memprof, tmp_path: Path, words: list[str],
                                  expected: set[str]) -> None:
    (tmp_path / "my run.db").touch()
    assert bash_completes(memprof, *words, folder=tmp_path) == expected


def test_zsh_at_a_terminal(memprof: Memprof, tmp_path: Path) -> None:
    (tmp_path / "_memprof").write_text(memprof.command("generate", "zsh").stdout)
    (tmp_path / ".zshrc").write_text("fpath=($PWD $fpath); autoload compinit; compinit -u -D\n"
                                     "memprof() { print -r -- $* >> typed }\n")
    ours, theirs = pty.openpty()
    variables = {"ZDOTDIR": str(tmp_path), "TERM": "dumb"}
    with started(["zsh", "-di"], variables, cwd=tmp_path, stdin=theirs, stdout=theirs,
                 stderr=theirs) as shell:
        os.write(ours, b"memprof expo\t--form\tfl\t_mem\t\nmemprof chec\t--max-lo\t0\nexit\n")
        while shell.poll() is None:
            if select.select([ours], [], [], 0.1)[0]:
                os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert (tmp_path / "typed").read_text() == "export --format=flamegraph _memprof\ncheck --max-lost=0\n"


@pytest.mark.parametrize("page", ["guide.md", "exports.md", "snapshots.md"])
def test_examples_use_real_options(options: dict[str, set[str]], page: str) -> None:
    lines = re.findall(r"^memprof .*", (ROOT / "docs" / page).read_text(), re.M)
    assert lines
    for line in lines:
        _, command, *words = shlex.split(line.split(" -- ")[0], comments=True)
        assert {word for word in words if word.startswith("--")} <= options[command], line
