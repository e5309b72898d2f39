"""memprof annotate --asm, against objdump and known instructions."""
import platform
import random
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support import PROGRAMS, Argument, Builder, Capture, Memprof, Row, run

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the expected code is x86-64")

# objdump and Capstone spell these differently.
PREFIXES = {"cs", "ds", "data16", "notrack", "bnd", "rep", "repz", "repe", "repnz", "repne", "lock"}


@pytest.fixture(scope="module")
def capture(memprof: Memprof, build: Builder) -> Capture:
    return memprof.run([build("symbols/images.c", "-lpng", "-ljpeg")], "--depth", "16")


def instructions(capture: Capture, function: str, *options: Argument) -> list[Row]:
    return capture.memprof.rows("annotate", capture.path, function, "--asm", *options)


def objdump(binary: str | Path, rows: list[Row], tool: str = "objdump",
            *options: str) -> dict[int, tuple[str, str]]:
    """The bytes and text of each instruction from the first row to the last."""
    end = rows[-1]["address"] + len(rows[-1]["bytes"].split())
    text = run([
        tool, "-d", "-w", *options, f"--start-address={rows[0]['address']}", f"--stop-address={end}", binary
    ]).stdout
    return {int(address, 16): (code.strip(), words)
            for address, code, words in re.findall(r"^ *([0-9a-f]+):\t([0-9a-f ]+)\t(.*)$", text, re.M)}


def check_bytes(rows: list[Row], expected: dict[int, tuple[str, str]]) -> None:
    assert {row["address"]: row["bytes"] for row in rows} == {at: code for at, (code, _) in expected.items()}


def mnemonic(text: str) -> str:
    if re.fullmatch(r"xchg +ax,ax", text):
        return "nop"
    word = next(word for word in text.split() if word not in PREFIXES)
    return re.sub(r"^(stos|movs)[bwdq]$", r"\1", {"movabs": "mov"}.get(word, word))


def registers(text: str) -> list[str]:
    return re.findall(r"\b(?:[re][a-ds][xip]|r\d+[dwb]?|xmm\d+)\b", re.split("[#<]", text)[0])


def test_agrees_with_objdump_on_libpng(capture: Capture) -> None:
    library = capture.value("SELECT path FROM modules WHERE name GLOB 'libpng*'")
    names = re.findall(r" T (\w+)", run(["nm", "-D", library]).stdout)
    compared = 0
    for name in [*random.Random(1).sample(names, 30), "png_write_row", "png_read_info"]:
        rows = instructions(capture, name)
        expected = objdump(library, rows, "objdump", "-Mintel")
        check_bytes(rows, expected)
        for row in rows:
            text = expected[row["address"]][1]
            assert mnemonic(row["mnemonic"]) == mnemonic(text)
            if mnemonic(text) not in ("nop", "stos", "movs"):
                assert registers(row["operands"]) == registers(text)
            if imported := re.match(r"call.*<(\w+)@plt>", text):
                assert row["target"] == imported[1]
        compared += len(rows)
    assert compared > 1000


def test_a_stripped_function_is_found_by_its_frame(capture: Capture) -> None:
    frame, address = capture.tuples(
        "SELECT function, address FROM stack_frames WHERE function GLOB 'libpng*+0x*'")[0]
    (call, ) = [
        row for row in instructions(capture, frame)
        if 0 <= address - row["address"] < len(row["bytes"].split())
    ]
    assert call["mnemonic"] == "call" and call["alloc_bytes"] > 0


@pytest.fixture(scope="module")
def known(memprof: Memprof, build: Builder) -> Capture:
    return memprof.record([build("annotate/costs.c", PROGRAMS / "annotate" / "known_x86.s")])


def test_unknown_bytes_keep_the_listing_in_step(known: Capture) -> None:
    rows = instructions(known, "recent_instructions")
    expected = objdump(known.value("SELECT path FROM modules WHERE name = 'costs'"), rows)
    check_bytes(rows, expected)
    assert (rows[-2]["mnemonic"], rows[-2]["operands"], rows[-1]["mnemonic"]) == (".byte", "0x06", "ret")


def test_att_syntax(known: Capture) -> None:
    assert instructions(known, "sum_down")[1]["operands"] == "rax, rdi"
    assert instructions(known, "sum_down", "--att")[1]["operands"] == "%rdi, %rax"


def test_registers_are_followed_through_jumps(known: Capture) -> None:
    add = instructions(known, "sum_down")[1]
    assert (add["reads"], add["writes"]) == ("rax rdi", "rflags rax")
    listing = known.memprof.command("annotate", known.path, "sum_down", "--select",
                                    hex(add["address"])).stdout
    code = re.sub(r"^.*?[0-9a-f]{4}  ", "", listing, flags=re.M)
    assert re.findall(r"(\w+) +[^<\n]*<-- (\w+ \w+)", code) == [
        ("xor", "feeds rax"), ("dec", "feeds rdi"), ("mov", "uses rax")]
    assert "<== reads rax rdi; writes rflags rax" in listing


@pytest.mark.skipif(not shutil.which("llvm-mca"), reason="needs llvm-mca")
def test_latency_and_throughput(known: Capture) -> None:
    timings = {row["mnemonic"]: (row["latency"], row["throughput"])
               for row in instructions(known, "sum_down", "--mcpu", "skylake")}
    assert (timings["add"], timings["imul"]) == ((1, 0.25), (3, 1))
    assert instructions(known, "recent_instructions", "--mcpu", "btver2")[-1]["latency"] > 0
    assert "'z80'" in known.memprof.command("annotate", known.path, "sum_down", "--mcpu", "z80",
                                            status=2).stderr


def test_a_missing_llvm_mca_is_a_notice(known: Capture) -> None:
    listing = known.memprof.command("annotate", known.path, "sum_down", "--mcpu", "skylake",
                                    env={"PATH": "/none"})
    assert "need llvm-mca" in listing.stdout and "imul" in listing.stdout


@pytest.mark.skipif(not shutil.which("aarch64-linux-gnu-gcc"), reason="needs the aarch64 cross compiler")
def test_aarch64(memprof: Memprof, build: Builder) -> None:
    build_id = "-Wl,--build-id=0x1122334455667788"
    capture = memprof.record([build("annotate/costs.c", build_id)])
    foreign = build("annotate/costs.c", build_id, compiler="aarch64-linux-gnu-gcc")
    with closing(sqlite3.connect(capture.path)) as db, db:
        db.execute("UPDATE modules SET path = ? WHERE name = 'costs'", (str(foreign),))
        db.execute("DELETE FROM location_rows")
    rows = instructions(capture, "subject")
    expected = objdump(foreign, rows, "aarch64-linux-gnu-objdump")
    calls = [re.findall(r"<(\w+)", text)[0] for _, text in expected.values() if text.startswith("bl\t")]
    assert [row["address"] for row in rows] == list(expected)
    assert [row["target"] for row in rows if row["mnemonic"] == "bl"] == calls and "malloc" in calls
    assert {(bool(row["reads"]), row["writes"])
            for row in rows if row["mnemonic"] == "cmp"} == {(True, "nzcv")}
    assert {row["reads"] for row in rows if row["mnemonic"] == "movz"} <= {""}
    if shutil.which("llvm-mca"):
        assert all(row["latency"] for row in instructions(capture, "subject", "--mcpu", "cortex-a72"))
