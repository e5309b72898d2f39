"""TracyLua.hpp, in real Lua."""
from pathlib import Path

import pytest

from support import Builder, Capture, Memprof, run
from support.tracy import ENABLED, STRICT, ZONES_WITH_SOURCE

PATHS = "SELECT path, calls FROM zone_stats WHERE open_calls = 0 ORDER BY path"
MARKED = """local function think()
  tracy.ZoneBegin()
  tracy.ZoneText("text")
  tracy.ZoneBeginNS("plan " .. tostring(")"), 5)
  local kept = string.rep("x", 100000)
  tracy.ZoneEnd()
  tracy.ZoneEnd()
end
local section = tracy.SectionEnter("level")
think()
tracy.ZoneBeginS(5)
tracy.ZoneName("renamed")
tracy.Message([[two
lines)]]) -- tracy.ZoneEnd() isn't a call here
tracy.ZoneEnd()
tracy.SectionLeave(section)
print("tracy.ZoneEnd()", debug.getinfo(1).currentline, select(2, script:gsub("tracy%.", "")))
"""


def record(memprof: Memprof, build: Builder, folder: Path, script: str, *arguments: str) -> Capture:
    (folder / "game.lua").write_text(script)
    command = [build("tracy/lua_host.cpp", *ENABLED, "-llua5.4"), folder / "game.lua", *arguments]
    run(command)
    return memprof.record(command)


def test_every_function(memprof: Memprof, build: Builder, tmp_path: Path) -> None:
    capture = record(memprof, build, tmp_path, MARKED)
    assert capture.tuples(f"""SELECT name, depth, function, line, text, alloc_bytes >= 100000
                              FROM {ZONES_WITH_SOURCE} WHERE file = 'game.lua' ORDER BY id""") == [
        ("think", 1, "think", 2, "text", 0), ("plan )", 2, "think", 4, None, 1),
        ("renamed", 1, "game.lua", 11, None, 0)]
    assert capture.column("SELECT text FROM messages") == ["two\nlines)"]
    assert capture.column("SELECT frame_set FROM all_frames") == ["level"]
    assert capture.query("SELECT * FROM problems") == []


def test_calls_are_removed_without_tracy_enable(build: Builder, tmp_path: Path) -> None:
    (tmp_path / "game.lua").write_text(MARKED + 'tracy["ZoneEnd"]()')
    program = build("tracy/lua_host.cpp", *STRICT, "-llua5.4")
    assert run([program, tmp_path / "game.lua"]).stdout.split() == ["tracy.ZoneEnd()", "17", "2"]


def test_misuse_harms_nothing(memprof: Memprof, build: Builder, tmp_path: Path) -> None:
    capture = record(memprof, build, tmp_path, """
        tracy.ZoneEnd() tracy.ZoneText("no zone") tracy.SectionLeave()
        coroutine.wrap(tracy.ZoneBeginN)("never ended")
        tracy.ZoneBeginN("good") tracy.ZoneText() tracy.ZoneEnd()""")
    assert capture.tuples(PATHS) == [("host", 1), ("host/never ended", 1), ("host/never ended/good", 1)]
    assert capture.column("SELECT kind FROM problems ORDER BY 1") == ["unbalanced_zone"]


@pytest.mark.parametrize("script, paths", [
    ("function a() tracy.Message('m') end function b() a() a() end b()", ["b", "b/a", "b/a"]),
    ("function a() end function b() return a() end b() a()", ["b", "game.lua", "a"]),
    ("function a() error() end function b() a() end function c() end pcall(b) c()",
     ["pcall", "pcall/game.lua", "pcall/game.lua/a", "pcall/game.lua/a/error", "c"]),
    ("function a() end go = coroutine.wrap(function() coroutine.yield() a() end) go() go()",
     ["wrap", "go", "go/game.lua", "go/game.lua/yield", "go", "go/a"]),
], ids=["calls", "tail call", "error", "coroutine"])
def test_the_hook(memprof: Memprof, build: Builder, tmp_path: Path, script: str, paths: list[str]) -> None:
    capture = record(memprof, build, tmp_path, script, "hook")
    assert capture.column("SELECT path FROM zones WHERE depth > 1 ORDER BY id") == [
        f"host/game.lua/{path}" for path in paths]
    assert capture.query("SELECT * FROM problems") == []


def test_deep_recursion(memprof: Memprof, build: Builder, tmp_path: Path) -> None:
    capture = record(memprof, build, tmp_path, "function f(n) if n > 1 then f(n - 1) end end f(5000)", "hook")
    assert capture.tuples("SELECT count(*), max(depth), sum(open) FROM zones WHERE name = 'f'") == [
        (5000, 5001, 0)]
    assert capture.query("SELECT * FROM problems") == []
