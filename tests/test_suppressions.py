"""Suppressions: against LeakSanitizer and valgrind themselves, and against a model on random graphs."""
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from support import Argument, Builder, Capture, Memprof, run
from test_leak_scan import reached_from

EVERYTHING = 4932  # the bytes that leak_suppressed.cpp loses


@pytest.fixture(scope="module")
def capture(memprof: Memprof, build: Builder) -> Capture:
    return memprof.record([build("leak_suppressed.cpp", "-pthread")])


def lost_bytes(capture: Capture, *options: Argument) -> int:
    """The summary and the single events must agree."""
    rows = capture.memprof.rows("leaks", capture.path, "--kind=lost,indirect", *options)
    assert rows == capture.memprof.rows("leaks", capture.path, "--kind=lost,indirect", "--from=1ns", *options)
    return sum(row["bytes"] for row in rows)


def saved(folder: Path, text: str) -> tuple[str, Path]:
    (folder / "known.supp").write_text(text)
    return "--suppressions", folder / "known.supp"


def entry(*lines: str) -> str:
    return "\n".join(["{", "a name", "Memcheck:Leak", *lines, "}", ""])


@pytest.mark.parametrize("pattern", [
    "nothing", "load_fonts", "^load_l*l$", "^fonts", "inlined_helper", "audio::open_channel", "open_file",
    "fill", "operator new", "operator new[]", "calloc", "posix_memalign", "strdup", "std::vector",
    "on_thread", "leak_suppressed.cpp"])
def test_patterns_hide_what_leak_sanitizer_hides(capture: Capture, build: Builder, tmp_path: Path,
                                                 pattern: str) -> None:
    options = saved(tmp_path, f"leak:{pattern}\n")
    said = run([build("leak_suppressed.cpp", "-pthread", "-fsanitize=address")],
               {"LSAN_OPTIONS": f"suppressions={options[1]}:fast_unwind_on_malloc=0",
                "ASAN_OPTIONS": "detect_leaks=1"}, status=None).stderr
    if "does not work under ptrace" in said or "fatal error" in said:
        pytest.skip("LeakSanitizer cannot run here")
    assert lost_bytes(capture, *options) == sum(map(int, re.findall(r"(\d+) byte\(s\) leaked", said)))


def test_what_valgrind_generates_hides_each_leak(capture: Capture, build: Builder, tmp_path: Path) -> None:
    log = run(["valgrind", "--leak-check=full", "--gen-suppressions=all", "--num-callers=40",
               build("leak_suppressed.cpp", "-pthread")]).stderr
    assert lost_bytes(capture) == EVERYTHING
    assert lost_bytes(capture, *saved(tmp_path, log)) == 0
    record = r"([\d,]+) (?:\([^)]*\) )?bytes in 1 blocks are definitely.*?(\n{\n.*?\n}\n)"
    sizes = Counter[str]()
    for size, text in re.findall(record, log, re.S):
        sizes[text] += int(size.replace(",", ""))
    assert sizes.total() == EVERYTHING
    for text, size in sizes.items():
        # Valgrind gives the block that two others hold to only one of them.
        assert EVERYTHING - lost_bytes(capture, *saved(tmp_path, text)) in (size, size + 301), text


@pytest.mark.parametrize("text, hidden", [
    (entry("fun:malloc", "...", "fun:load_f?nts"), 101 + 24),
    (entry("fun:malloc", "fun:load_fonts"), 0),
    (entry("fun:load_fonts"), 0),
    (entry("...", "fun:_ZN5audio12open_channelEm"), 201 + 301 + 203 + 303),
    (entry("fun:*", "obj:*/libc.so*", "fun:load_fonts"), 24),
    (entry("fun:_Znam"), 402),
    (entry("fun:malloc", "src:leak_suppressed.cpp:13"), 101 + 102),
    (entry("match-leak-kinds: indirect", "...", "fun:open_file"), 203 + 303),
    (entry("match-leak-kinds: definite, possible", "...", "fun:fill"), 0),
    (entry("match-leak-kinds: reachable", "..."), 0),
    (entry("...").replace("Leak", "Cond") + entry("x", "...").replace("Memcheck:Leak", "Helgrind:Race"), 0),
    ("\ufeff# known\r\n" + entry(" FUN : _Znam ").replace("\n", "\r\n\r\n") + "leak:on_thread", 402 + 501)])
def test_valgrind_entries(capture: Capture, tmp_path: Path, text: str, hidden: int) -> None:
    assert lost_bytes(capture, *saved(tmp_path, text)) == EVERYTHING - hidden


@pytest.mark.parametrize("text, cause", [
    (entry("fun:malloc")[:-2], ":5: expected fun:, obj:, src:, ... or }, but the file ends"),
    (entry("func:malloc"), ":4: expected fun:"), (entry(), ":4: expected fun:"),
    (entry("match-leak-kinds: most", "..."), ":4: expected definite"),
    ("{\nMemcheck:Leak\nfun:malloc\n}\n", ":3: expected a line with a name")])
def test_malformed_entries(capture: Capture, tmp_path: Path, text: str, cause: str) -> None:
    assert cause in capture.memprof.command("leaks", capture.path, *saved(tmp_path, text), status=2).stderr


def test_built_in_suppressions_apply_to_their_own_program(memprof: Memprof, build: Builder) -> None:
    program = build("leak_suppressed.cpp", "-pthread", "-DBUILT_IN", name="careful")
    capture, left = memprof.record([program]), EVERYTHING - (101 + 24) - (201 + 301 + 203 + 303)
    assert lost_bytes(capture) == left
    for command in "leaks", "report":
        assert "by the program's __lsan_default_suppressions" in memprof.command(command, capture.path).stdout
    memprof.command("check", capture.path, f"--max-lost={left}")
    memprof.command("check", capture.path, f"--max-lost={left - 1}", status=1)
    for argv in ["top", "--by=lost"], ["export", "--by=lost", "--format=folded"], ["diff", capture.path]:
        assert "which hide 1.11 KiB in 6 blocks" in memprof.command(*argv, capture.path).stderr
    assert memprof.command("top", capture.path).stderr == ""
    with_child = memprof.record([program, build("leak_suppressed.cpp", "-pthread")])
    assert lost_bytes(with_child) == left + EVERYTHING


def test_cut_stacks_say_how_much_more_could_be_hidden(memprof: Memprof, build: Builder, capture: Capture,
                                                      tmp_path: Path) -> None:
    cut = memprof.record([build("leak_suppressed.cpp", "-pthread")], {"MEMPROF_CALLERS": "0"})
    for text in "leak:load_level", entry("...", "fun:load_level"):
        options = saved(tmp_path, text)
        assert lost_bytes(cut, *options) == EVERYTHING
        assert "suppressions may miss some" in memprof.command("leaks", cut.path, *options).stderr
        assert memprof.command("leaks", capture.path, *options).stderr == ""


@pytest.mark.parametrize("seed, count", [(1, 40), (2, 300), (3, 3000)])
def test_holders_in_random_graphs(memprof: Memprof, build: Builder, tmp_path: Path, seed: int,
                                  count: int) -> None:
    capture = memprof.record([build("leak_graph.c"), seed, count, "sparse"])
    blocks, edges = [], defaultdict(list)
    for word, *numbers in map(str.split, capture.result.stdout.splitlines()):
        if word == "block":
            blocks.append((int(numbers[0]), numbers[1]))
        else:
            edges[int(numbers[0])].append(int(numbers[1]))
    for letter in "abc":
        matched = [index for index, (_, callers) in enumerate(blocks) if letter * 2 in callers]
        hidden = reached_from(matched, edges)
        options = saved(tmp_path, entry("...", f"fun:via_{letter}", f"fun:via_{letter}"))
        assert lost_bytes(capture, *options) == sum(size for index, (size, _) in enumerate(blocks)
                                                    if index not in hidden)


def test_a_long_list_needs_few_groups(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("leak_graph.c"), 1, 200000, "list"])
    accounts = capture.value("SELECT count(*) FROM accounts")
    assert capture.value("SELECT count(*) FROM leak_groups") <= 3 * accounts
    assert capture.value("SELECT count(*) FROM leak_group_totals") <= accounts ** 2
    assert capture.value("SELECT sum(blocks) FROM leak_group_totals") == 200000 - 1
