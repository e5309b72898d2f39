"""Following calls and jumps in the source view."""
import shutil
from pathlib import Path

import pytest

from support import Builder, Memprof, wait_until
from support.browser import Browser
from support.viewer import Viewer, viewing

SOURCE = "viewer/namesakes.c"


@pytest.fixture(scope="module")
def program(build: Builder) -> Path:
    return build(SOURCE, build(SOURCE, "-c", "-DOTHER", name="other.o"), build.library(SOURCE, "-DLIBRARY"))


@pytest.mark.parametrize(("caller", "callee", "amount"), [
    ("main", "init", "50 B"), ("start_other", "init", "700 B"), ("main", "from_library", "33 B")])
def test_following_a_call(browser: Browser, viewer: Viewer, caller: str, callee: str, amount: str) -> None:
    browser.open(f"{viewer.url}#source?function={caller}&show=both")
    assert amount in browser.find(".assembly-pane tr:has(a[href])", callee).get_property("textContent")
    browser.click(".assembly-pane a", callee)
    browser.find(".heading", f"{callee}Allocated {amount}")


def test_functions_of_one_name(browser: Browser, viewer: Viewer) -> None:
    browser.open(f"{viewer.url}#allocations?order=size")
    browser.click("tr", "other.c")
    browser.click(".stack a", "init")
    browser.find(".heading", "Allocated 700 B")
    browser.choose("Defined in", "namesakes.c")
    browser.find(".heading", "Allocated 50 B")
    browser.choose("Defined in", "any file")
    browser.find(".heading", "Allocated 750 B")
    browser.find(".notice", "2 functions of this name")


def test_following_a_jump(browser: Browser, viewer: Viewer) -> None:
    browser.open(f"{viewer.url}#source?function=main&show=assembly")
    browser.click("label", "Relative")
    assert "0x" not in browser.find("tr:has(a[href]) .code", "from_library").text
    target = browser.find(".jump").text
    browser.click(".jump")
    assert target.startswith("+") and browser.find(".assembly-pane .selected .number.dim").text == target
    browser.back()
    assert browser.find(".assembly-pane .selected .jump").text == target


def test_the_divider_moves(browser: Browser, viewer: Viewer) -> None:
    browser.resize(1000)
    browser.open(f"{viewer.url}#source?function=main&show=both")
    before = browser.find(".source-pane").size["width"]
    assert browser.find(".source-pane td.code").location["x"] < 200
    browser.actions().drag_and_drop_by_offset(browser.find("[role=separator]"), 200, 0).perform()
    wait_until(lambda: browser.argument("split"))
    browser.open(browser.driver.current_url)
    assert browser.find(".source-pane").size["width"] == pytest.approx(before + 200, abs=15)


def test_costs_show_without_the_binary(browser: Browser, memprof: Memprof, program: Path,
                                       tmp_path: Path) -> None:
    copy = Path(shutil.copy(program, tmp_path))
    capture = memprof.record([copy])
    copy.unlink()
    with viewing(memprof, capture.path) as viewer:
        for layout in "", "assembly":
            browser.open(f"{viewer.url}#source?function=main&show={layout}")
            assert "700 B" in browser.find(".source-pane .selected").text
