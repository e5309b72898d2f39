"""Swaps end frames in programs that mark none. The scripts are explained in programs/swaps/script.h."""
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from support import Argument, Builder, Capture, Memprof, run, started
from support.allocators import problems
from support.graphics import SOFTWARE_GL, lavapipe, x_server
from support.service import attached

only_x86 = pytest.mark.skipif(os.uname().machine != "x86_64", reason="it needs x86-64")
Env = dict[str, Argument]

GLX, EGL, VULKAN = "glXSwapBuffers", "eglSwapBuffers", "vkQueuePresentKHR"
DAMAGE_KHR, DAMAGE_EXT = "eglSwapBuffersWithDamageKHR", "eglSwapBuffersWithDamageEXT"
PROGRAMS = {"glx": ["glx.c", "-lX11"], "linked glx": ["glx.c", "-DLINKED", "-lGL", "-lX11"],
            "egl": ["egl.c", "-lEGL", "-lX11"], "epoxy": ["egl.c", "-DEPOXY", "-lepoxy", "-lX11"],
            "vulkan": ["vulkan.c", "-lvulkan", "-lX11"], "glfw": ["glfw.c", "-lglfw"],
            "sdl": ["sdl.c", "-l:libSDL2-2.0.so.0"], "stand-in": ["stand_in.c", "-pthread"]}


@pytest.fixture(scope="module")
def env() -> Iterator[Env]:
    with x_server() as display:
        yield {**SOFTWARE_GL, "VK_ICD_FILENAMES": lavapipe()["VK_ICD_FILENAMES"], "DISPLAY": display,
               "SDL_VIDEODRIVER": "x11", "DBUS_SESSION_BUS_ADDRESS": "disabled:", "LP_NUM_THREADS": "1"}


def program(build: Builder, name: str) -> Path:
    source, *flags = PROGRAMS[name]
    return build(f"swaps/{source}", *flags)


def check_frames(capture: Capture, work: list[int], count: int, sources: list[str | None]) -> None:
    """`work` has the frame of each `w`."""
    assert capture.column("SELECT frame FROM allocations WHERE function = 'work' ORDER BY size") == work
    assert capture.column("SELECT frame FROM frames") == list(range(count))
    assert capture.column("SELECT function FROM frame_sources ORDER BY first_frame") == sources
    assert not capture.query("SELECT * FROM problems WHERE kind IN ('unhooked_function', 'unbalanced_frame')")


@pytest.mark.parametrize("name, way, swaps, sources", [
    ("linked glx", "", "ss", [GLX]), ("glx", "dlsym", "ss", [GLX]), ("glx", "deepbind", "ss", [GLX]),
    ("glx", "lookup", "ss", [GLX]), ("egl", EGL, "st", [EGL]), ("egl", DAMAGE_KHR, "st", [EGL, DAMAGE_KHR]),
    ("egl", DAMAGE_EXT, "tt", [DAMAGE_EXT]), ("epoxy", DAMAGE_KHR, "st", [EGL, DAMAGE_KHR]),
    ("vulkan", "instance", "st", [VULKAN]), ("vulkan", "device", "st", [VULKAN]),
    ("sdl", "glx", "ss", [GLX]), ("sdl", "egl", "ss", [EGL])])
def test_each_swap_ends_a_frame_also_after_a_reload(memprof: Memprof, build: Builder, env: Env, name: str,
                                                    way: str, swaps: str, sources: list[str | None]) -> None:
    half = "".join(f"w{swap}" for swap in swaps * 2)
    capture = memprof.run([program(build, name), f"{half}c{half}", way], env=env)
    check_frames(capture, list(range(8)), 8, sources)


@pytest.mark.parametrize("way, source", [("glx", GLX), ("egl", EGL)])
def test_glfw(memprof: Memprof, build: Builder, env: Env, way: str, source: str) -> None:
    """Some versions swap a new window once."""
    capture = memprof.run([program(build, "glfw"), "wswsws", way], env=env)
    first = capture.value("SELECT min(frame) FROM allocations WHERE function = 'work'")
    assert first <= 1
    check_frames(capture, [first, first + 1, first + 2], first + 3, [source])


def test_gl_on_top_of_vulkan(memprof: Memprof, build: Builder, env: Env, tmp_path: Path) -> None:
    zink: Env = {"GALLIUM_DRIVER": "zink", "MESA_LOADER_DRIVER_OVERRIDE": "zink", "XDG_RUNTIME_DIR": tmp_path}
    if run([program(build, "glx"), "s"], env | zink, status=None).returncode:
        pytest.skip("this Mesa's Zink does not run on lavapipe")
    check_frames(memprof.run([program(build, "glx"), "ws" * 20], env=env | zink), list(range(20)), 20, [GLX])


def test_vulkan_layers(memprof: Memprof, build: Builder, env: Env) -> None:
    capture = memprof.run([program(build, "vulkan"), "wswtwtws", "device"], env=env | lavapipe())
    check_frames(capture, [0, 1, 2, 3], 4, [VULKAN])


def test_a_driver_without_unwind_tables(memprof: Memprof, build: Builder) -> None:
    loader = build.library("swaps/bare_loader.c", "-DLIBRARY", "-s", "-fno-asynchronous-unwind-tables",
                           "-fno-unwind-tables")
    check_frames(memprof.run([build("swaps/bare_loader.c", loader, "-pthread"), "wswtwtws"]), [0, 1, 2, 3], 4,
                 [VULKAN])


def test_an_overlay_finds_the_next_function(memprof: Memprof, build: Builder, env: Env) -> None:
    capture = memprof.run([program(build, "linked glx"), "wswsws"],
                          env=env | {"LD_PRELOAD": build.library("swaps/overlay.c")})
    assert capture.result.stdout == "overlay\n" * 3
    check_frames(capture, [0, 1, 2], 3, [GLX])
    callers = capture.column("SELECT callers FROM allocations WHERE callers LIKE '%(overlay.c%'")
    assert callers and all(re.search(r"overlay.c:\d+\) <- swap .* <- main ", stack) for stack in callers)


def test_two_windows_make_one_frame(memprof: Memprof, build: Builder, env: Env) -> None:
    """But for the second one's first swap. When one window rests, the other goes on."""
    capture = memprof.run([program(build, "glx"), "st" + "wst" * 3 + "ws" + "sws"], env=env)
    check_frames(capture, [2, 3, 4, 5, 6], 7, [GLX])


@pytest.mark.parametrize("script, way, work, count, sources", [
    ("ws" * 6, "", list(range(6)), 6, [GLX]),
    ("wswswtwt", "", [0, 1, 2, 3], 4, [GLX, VULKAN]),
    ("wstwswtws", "jump", [0, 1, 2, 2], 3, [GLX]),
    ("wmt" * 3, "", [0, 1, 2], 3, [None]),
    ("wtm" * 3, "", [0, 1, 2], 3, [VULKAN, None]),
    ("wt" * 2 + "wtm" * 3, "", [0, 1, 2, 3, 4], 5, [VULKAN, None]),
    ("wt" * 2 + "wmt" * 3, "", [0, 1, 2, 3, 4], 5, [VULKAN, None]),
    ("wt" * 2 + "(wt)" * 2, "", [0, 1, 2, 3], 4, [VULKAN, None])])
def test_no_frame_counts_twice(memprof: Memprof, build: Builder, script: str, way: str, work: list[int],
                               count: int, sources: list[str | None]) -> None:
    check_frames(memprof.run([program(build, "stand-in"), script, way]), work, count, sources)


@pytest.mark.parametrize("name, way, function, count", [
    ("sdl", "glx", "SDL_GL_SwapWindow", 3), ("linked glx", "", GLX, 3), ("vulkan", "device", VULKAN, 3),
    ("egl", DAMAGE_KHR, DAMAGE_KHR, 2)])
def test_frame_on_overrules_the_rest(memprof: Memprof, build: Builder, env: Env, name: str, way: str,
                                     function: str, count: int) -> None:
    capture = memprof.run([program(build, name), "wmtmwmtmwms", way], "--frame-on", function, env=env)
    check_frames(capture, [0, 1, 2], count, [function])


@pytest.mark.parametrize("function", ["local_tick", "game::Renderer::present", "game::Loop::step",
                                      "_ZN4game8Renderer7presentEi", "game::Renderer::present(int)",
                                      "game::Loop<long>::step", "Job::operator()", "plug_in_tick",
                                      "hidden_in_plug_in"])
def test_frame_on_takes_any_function(memprof: Memprof, build: Builder, function: str) -> None:
    """The program also checks that it cannot find the swaps, which it lacks."""
    plug_in = build.library("swaps/named.cpp", "-DLIBRARY")
    capture = memprof.run([build("swaps/named.cpp", "-fno-ipa-sra"), plug_in], "--frame-on", function)
    assert capture.column("SELECT frame FROM frames") == [0, 1, 2]
    assert capture.tuples("SELECT kind, function FROM frame_sources") == [("function", function)]
    assert problems(capture) == []


def test_a_function_that_is_not_found_is_named(memprof: Memprof, build: Builder) -> None:
    capture = memprof.run([program(build, "stand-in"), "wtm"], "--frame-on", "no_such_tick")
    assert "no_such_tick" in memprof.command("frames", capture.path).stdout
    assert "no_such_tick" in memprof.command("check", capture.path, "--max-frame-allocs", 1, status=2).stderr


def test_reports_and_budgets(memprof: Memprof, build: Builder) -> None:
    capture = memprof.run([program(build, "stand-in"), "wtwtwwwtwtmwtm"])
    assert f"Frames end at {VULKAN}, and from frame 4 on at the program's own marks." in memprof.command(
        "frames", capture.path).stdout
    assert [memprof.command("check", capture.path, "--function", "work", "--max-frame-allocs", limit,
                            status=None).returncode for limit in (2, 3)] == [1, 0]


@only_x86
@pytest.mark.parametrize("name, way, swap, source, is_reopened", [
    ("sdl", "glx", "s", GLX, False), ("egl", DAMAGE_KHR, "t", DAMAGE_KHR, False),
    ("vulkan", "device", "t", VULKAN, False), ("vulkan", "device", "s", VULKAN, False),
    ("vulkan", "device", "t", VULKAN, True), ("sdl", "egl", "s", EGL, True)])
def test_attach(memprof: Memprof, build: Builder, env: Env, name: str, way: str, swap: str, source: str,
                is_reopened: bool) -> None:
    """What the program has looked up serves it before, during and after each of two recordings."""
    script = (swap + "r" + "c" * is_reopened + ("w" + swap) * 3 + "d") * 2 + swap
    with started([program(build, name), script, way], env, stdin=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        for _ in range(2):
            assert process.stdout.readline() == "ready\n"
            with attached(memprof, process.pid) as capture:
                print(file=process.stdin, flush=True)
                assert process.stdout.readline() == "done\n"
            print(file=process.stdin, flush=True)
            check_frames(capture, [0, 1, 2], 3, [source])
        assert process.wait() == 0
