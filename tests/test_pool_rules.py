"""Sorting an unmodified program's memory into pools."""
from pathlib import Path

import pytest

from support import ROOT, Builder, Capture, Memprof

SIZES = range(1001, 1008)


@pytest.fixture(scope="module")
def program(build: Builder) -> Path:
    return build("symbols/frames.cpp", "-pthread", "-O2")


def pools_by_size(capture: Capture) -> dict[int, str]:
    return dict(capture.tuples("SELECT total_bytes, pool FROM sites"
                               " WHERE total_bytes BETWEEN 1001 AND 1007 AND pool <> 'heap'"))


@pytest.mark.parametrize("rules, expected", [
    ("mesh=core::Mesh::*", {1001: "mesh", 1002: "mesh"}),
    ("mesh=Mesh::*", {}),
    ("a=core::Mesh::grow;b=core::Mesh::make", {1001: "a", 1002: "b"}),
    ("a=core::Mesh::grow(int),tagged_name", {1001: "a", 1004: "a"}),
    ("a=*::fill(unsigned long, char const*) const", {1003: "a"}),
    ("inlined=Hidden::fill", {1003: "inlined"}),
    ("outer=level_two;inner=*grow", {1001: "inner", **dict.fromkeys([1002, 1003, 1004, 1007], "outer")}),
    ("first=*grow;second=core::Mesh::g*", {1001: "first"}),
    ("source=symbols/*.cpp", dict.fromkeys(SIZES, "source")),
    ("source=function:frames.cpp", {}),
    (" my pool = Library: frames ;", dict.fromkeys(SIZES, "my pool")),
])
def test_rules(memprof: Memprof, program: Path, rules: str, expected: dict[int, str]) -> None:
    assert pools_by_size(memprof.record([program], {"MEMPROF_POOLS": rules})) == expected


def test_rules_see_callers_beyond_the_site(memprof: Memprof, program: Path) -> None:
    env = {"MEMPROF_POOLS": "level=level_one", "MEMPROF_DEPTH": "1"}
    assert pools_by_size(memprof.record([program], env))[1001] == "level"
    assert 1001 not in pools_by_size(memprof.record([program], {**env, "MEMPROF_CALLERS": "0"}))


@pytest.mark.parametrize("text", [
    "a=*grow,*make\nb=tagged_name",
    "\ufeff# Pools\r\n\r\n a = *grow , *make  # meshes\r\n\tb\t=\ttagged_name\r\n",
    "a = *grow,\r    *make,\rb = 'tagged_name';\r",
    'a\u00a0= "*grow", "*make"; b = "tagged_name"\n\n',
])
def test_files_as_people_write_them(memprof: Memprof, program: Path, tmp_path: Path, text: str) -> None:
    (tmp_path / "rules").write_bytes(text.encode())
    capture = memprof.record([program], {"MEMPROF_POOLS_FILE": tmp_path / "rules"})
    assert pools_by_size(capture) == {1001: "a", 1002: "a", 1004: "b"}


@pytest.mark.parametrize("rule", ["image", "=png_*", "image=", "a=x,b=y", "image=folder:png", "image=file:"])
def test_a_malformed_rule_is_named(memprof: Memprof, tmp_path: Path, rule: str) -> None:
    result = memprof.command("run", "--pool", "fine=f", "--pool", rule, "--", "true", status=2, cwd=tmp_path)
    assert f"'{rule}'" in result.stderr


@pytest.mark.parametrize("content, cause", [
    (b"a=b\n\nimage png_*\n", "rules:3: bad pool rule 'image png_*'"),
    ("a=b".encode("utf-16"), "not UTF-8"),
    (b"#" * 2_000_000, "larger than 1 MiB"),
], ids=["line", "encoding", "size"])
def test_a_bad_file_is_explained(memprof: Memprof, tmp_path: Path, content: bytes, cause: str) -> None:
    (tmp_path / "rules").write_bytes(content)
    result = memprof.command("run", "--", "true", env={"MEMPROF_POOLS_FILE": "rules"}, status=2, cwd=tmp_path)
    assert cause in result.stderr


def test_a_rule_that_matched_nothing_is_reported(memprof: Memprof, program: Path) -> None:
    capture = memprof.record([program], {"MEMPROF_POOLS": "mesh=*grow,*grwo"})
    (detail,) = capture.column("SELECT detail FROM problems")
    assert "mesh=*grwo" in detail


@pytest.mark.parametrize("env", [
    {"MEMPROF_POOLS_FILE": str(ROOT / "examples" / "images.pools")},
    {"MEMPROF_POOLS": "image=png_*,jpeg_*"},
], ids=["example", "names"])
def test_libpng_and_libjpeg_go_to_image(memprof: Memprof, build: Builder, env: dict[str, str]) -> None:
    capture = memprof.record([build("symbols/images.c", "-lpng", "-ljpeg")], env)
    assert capture.column("SELECT total_bytes FROM sites WHERE pool <> 'image'") == [256 * 256 * 3]
    modules = capture.column("SELECT DISTINCT module FROM sites JOIN stack_frames USING (stack_id)"
                             " WHERE pool = 'image'")
    assert {"libpng16", "libjpeg"} <= {name.split(".")[0] for name in modules}
