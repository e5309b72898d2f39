"""Where names are read from: packages, debug folders, Go's table and perf maps. See name_addresses.c."""
import contextlib
import os
import random
import re
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from support import PROGRAMS, Argument, Builder, Memprof, run, started
from support.source_lines import line_of

Ask = Callable[[int | str], str]
FRAMES = PROGRAMS / "symbols/frames.cpp"
WRAPPED = PROGRAMS / "symbols/wrapped.c"
BUILD_ID = "00112233445566778899aabbccddeeff00112233"
WITH_ID = f"-Wl,--build-id=0x{BUILD_ID}"


def driver(memprof: Memprof) -> Path:
    program = memprof.prefix / "tests" / "name_addresses"
    if not program.exists():
        pytest.skip("name_addresses is built but not installed")
    return program


@contextlib.contextmanager
def opened(memprof: Memprof, *arguments: Argument) -> Iterator[Ask]:
    with started([driver(memprof), *arguments]) as process:
        def ask(question: int | str) -> str:
            assert process.stdin and process.stdout
            print(hex(question) if isinstance(question, int) else question, file=process.stdin, flush=True)
            answer: str = process.stdout.readline()
            assert answer, "it ended"
            return answer.rstrip("\n")

        yield ask


def functions_of(program: Path) -> dict[str, range]:
    found = re.findall(r"^(\w+) (\w+) [tTW] (.*)", run(["nm", "-S", program]).stdout, re.MULTILINE)
    return {name: range(int(start, 16), int(start, 16) + int(size, 16)) for start, size, name in found}


def code_of(program: Path) -> str:
    """Every third address of its functions, as input."""
    return "".join(f"{address:x}\n" for code in functions_of(program).values() for address in code[::3])


def names(memprof: Memprof, code: str, *arguments: Argument) -> list[str]:
    return run([driver(memprof), *arguments], input=code).stdout.splitlines()


def build_split(folder: Path, compiler: str, version: int) -> Path:
    sources = [PROGRAMS / "symbols/other_unit.c", WRAPPED]
    run([compiler, "-O2", "-g", f"-gdwarf-{version}", "-gsplit-dwarf", "-D_GNU_SOURCE", f"-I{PROGRAMS}", "-c",
         f"-ffile-prefix-map={folder}=.", f"-ffile-prefix-map={PROGRAMS}=source", *sources], cwd=folder)
    run([compiler, WITH_ID, "other_unit.o", "wrapped.o", "-o", "app"], cwd=folder)
    return folder / "app"


def pack(folder: Path, packer: str, package: Path) -> None:
    parts = sorted(folder.glob("*.dwo"))
    run([packer, *parts, "-o", package])
    for part in parts:
        part.unlink()


# Debian 12 has no packer that can read gcc's DWARF 5.
@pytest.mark.parametrize("compiler, version, packer", [("gcc", 4, "dwp"), ("gcc", 4, "llvm-dwp"),
                                                       ("clang", 4, "llvm-dwp"), ("clang", 5, "llvm-dwp")])
def test_a_package_gives_what_its_parts_gave(memprof: Memprof, tmp_path: Path, compiler: str, version: int,
                                             packer: str) -> None:
    program = build_split(tmp_path, compiler, version)
    code = code_of(program)
    expected = names(memprof, code, "file", program)
    assert any(re.match(r"checked at .*\tsum_checked at", line) for line in expected)
    package = tmp_path / "app.dwp"
    pack(tmp_path, packer, package)
    assert names(memprof, code, "file", program) == expected


# clang's package has the same bytes in every run, and so has the damage. gcc gives units random ids.
@pytest.mark.parametrize("version", [4, 5])
def test_a_damaged_package_costs_only_names(memprof: Memprof, tmp_path: Path, version: int) -> None:
    program, package = build_split(tmp_path, "clang", version), tmp_path / "app.dwp"
    code = code_of(program)
    pack(tmp_path, "llvm-dwp", package)
    whole, chance = package.read_bytes(), random.Random(version)
    for _ in range(20):
        damaged = bytearray(whole)
        for _ in range(20):
            damaged[chance.randrange(len(whole))] = chance.randrange(256)
        package.write_bytes(damaged)
        assert len(names(memprof, code, "file", program)) == code.count("\n")


@pytest.mark.parametrize("compiler, version, packed",
                         [("gcc", 5, False), ("gcc", 4, False), ("clang", 5, True)])
def test_split_dwarf_moves_with_the_debug_file(memprof: Memprof, tmp_path: Path, compiler: str, version: int,
                                               packed: bool) -> None:
    built, kept = tmp_path / "built", tmp_path / "kept"
    built.mkdir()
    program = build_split(built, compiler, version)
    code = code_of(program)
    expected = names(memprof, code, "file", program)
    run(["objcopy", "--only-keep-debug", program, built / "symbols"])
    program.unlink()
    if packed:
        pack(built, "llvm-dwp", built / "any name")
    built.rename(kept)
    assert names(memprof, code, "build", BUILD_ID, program, kept) == expected


@pytest.mark.parametrize("place", [f".build-id/{BUILD_ID[:2]}/{BUILD_ID[2:]}.debug", "deep/er/any name"])
def test_a_debug_file_alone_names_its_build(memprof: Memprof, build: Builder, tmp_path: Path,
                                            place: str) -> None:
    program, folder = build(FRAMES, "-pthread", WITH_ID), tmp_path / "debug"
    code = code_of(program)
    expected = names(memprof, code, "file", program)
    assert any(line.startswith("core::Mesh::grow(int) [_ZN4core4Mesh4growEi] at ") for line in expected)
    debug = folder / place
    debug.parent.mkdir(parents=True)
    (folder / "loop").symlink_to(folder)
    os.mkfifo(folder / "pipe")
    other_build = shutil.copy(build(WRAPPED), folder / "another")
    run([driver(memprof), "build", BUILD_ID, other_build, folder], status=1)

    run(["strip", "-o", folder / "a stripped one", program])
    run(["objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug])
    assert names(memprof, code, "build", BUILD_ID, other_build, tmp_path / "absent", folder) == expected
    assert names(memprof, code, "build", BUILD_ID, "/absent", debug) == expected
    assert names(memprof, code, "build", BUILD_ID, program) == expected


def test_the_file_of_dwz_is_found_by_its_build_id(memprof: Memprof, build: Builder, tmp_path: Path) -> None:
    program = build(FRAMES, "-pthread", WITH_ID)
    for name in ("one", "two"):
        shutil.copy(program, tmp_path / name)
    (tmp_path / "below").mkdir()
    run(["dwz", "-m", "below/shared", "-M", "/absent/common.debug", "one", "two"], cwd=tmp_path)
    code = code_of(program)
    expected = names(memprof, code, "file", program)
    assert names(memprof, code, "build", BUILD_ID, "/absent", tmp_path) == expected


def test_stripped_code_is_grouped_by_function(memprof: Memprof, build: Builder, tmp_path: Path) -> None:
    program = build(WRAPPED)
    run(["strip", "-o", tmp_path / "stripped", program])
    with opened(memprof, "file", tmp_path / "stripped") as ask:
        for code in functions_of(program).values():
            assert ask(code[0]) == ask(code[-1]) == hex(code.start)
        assert ask(1) == ask(1 << 40) == ask("find main") == "0x0"


@pytest.mark.parametrize("flag, advice",
                         [(WITH_ID, "memprof symbolize"), ("-Wl,--build-id=none", "--build-id")])
def test_the_advice_on_missing_symbols_can_work(memprof: Memprof, build: Builder, flag: str,
                                                advice: str) -> None:
    capture = memprof.record([build(WRAPPED, flag, "-s")])
    assert advice in memprof.command("top", capture.path).stderr


def test_a_detached_file_may_be_overwritten(memprof: Memprof, build: Builder, tmp_path: Path) -> None:
    original = build(WRAPPED)
    user, copy = functions_of(original)["user"], Path(shutil.copy(original, tmp_path))
    with opened(memprof, "file", original) as expected, opened(memprof, "file", copy) as ask:
        ask("detach")
        copy.write_bytes(b"short")
        ask("detach")
        assert ask("find user") == hex(user.start)
        assert ask("find use") == "0x0"
        assert "wrapped.c:" in ask(user.start)
        assert [ask(address) for address in user] == [expected(address) for address in user]


def test_go_has_names_and_lines_even_when_stripped(memprof: Memprof, tmp_path: Path) -> None:
    source, program = "symbols/callers.go", tmp_path / "callers"
    run(["go", "build", "-o", program, PROGRAMS / source])
    run(["strip", "-o", tmp_path / "stripped", program])
    code = "".join(f"{address:x}\n" for address in functions_of(program)["main.openIndex"])
    call = f"main.openIndex at {PROGRAMS / source}:{line_of(source, 'calloc')}"
    assert call in names(memprof, code, "file", program)
    assert call in names(memprof, code, "file", tmp_path / "stripped")


@contextlib.contextmanager
def perf_map_of(memprof: Memprof) -> Iterator[tuple[Path, Ask]]:
    """The path of the perf map of a process that writes none itself, and a way to ask for names in it."""
    with started(["cat"]) as process:
        path = Path(f"/tmp/perf-{process.pid}.map")
        path.unlink(missing_ok=True)
        try:
            with opened(memprof, "process", process.pid) as ask:
                assert ask(1) == "0x0"
                yield path, ask
        finally:
            path.unlink(missing_ok=True)


def test_the_latest_line_of_a_growing_perf_map_wins(memprof: Memprof) -> None:
    chance, model = random.Random(1), ["0x0"] * 300
    with perf_map_of(memprof) as (path, ask), path.open("w", buffering=1) as file:
        for number in range(300):
            start, size, name = chance.randrange(250), chance.randrange(40), f"int Game.tick({number}) \u00e9"
            model[start:start + size] = [name] * size
            line = chance.choice(["{:x} {:x} {}\n", "0x{:016X} {:#x}\t{}\r\n", "\nno code\n{:x} {:x} {}\n"])
            file.write(line.format(start, size, name))
            address = chance.randrange(len(model))
            assert ask(address) == model[address]
        path.unlink()
        file.write("".join(f"{0x1000 + i:x} 1 f{i}\n" for i in range(20000)))
        assert [ask(address) for address in range(len(model))] == model
        assert ask(0x1000 + 19999) == "f19999"


def test_a_perf_map_may_be_cut_short_or_written_anew(memprof: Memprof) -> None:
    with perf_map_of(memprof) as (path, ask):
        path.write_text("10 8 first\n20 8 sec")
        assert ask(0x10) == "first"
        with path.open("a") as file:
            file.write("ond\n")
        assert ask(0x20) == "second"
        path.write_text("10 8 a longer name than before\n")
        assert (ask(0x10), ask(0x20)) == ("a longer name than before", "second")


def test_only_the_processs_own_perf_map_is_read(memprof: Memprof, tmp_path: Path) -> None:
    with perf_map_of(memprof) as (path, ask):
        (tmp_path / "linked").write_text("10 8 linked\n")
        path.symlink_to(tmp_path / "linked")
        assert ask(0x10) == "0x0"
        path.unlink()
        os.mkfifo(path)
        assert ask(0x10) == "0x0"
        path.unlink()
        path.write_text("10 8 name\n")
        os.utime(path, (1, 1))
        assert ask(0x10) == "0x0", "an earlier process with this pid left it"
        if os.geteuid() == 0:
            os.chown(path, 12345, -1)
            path.touch()
            assert ask(0x10) == "0x0"
            os.chown(path, 0, -1)
        path.touch()
        assert ask(0x10) == "name"
