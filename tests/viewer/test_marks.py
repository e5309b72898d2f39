"""A repeated mark in the viewer's boxes and in its address."""
from pathlib import Path

import pytest
from selenium.webdriver.common.keys import Keys

from support import Builder, Capture, wait_until
from support.browser import Browser
from support.viewer import Viewer


@pytest.fixture(scope="module")
def program(build: Builder) -> Path:
    return build("waste/levels.cpp")


def wait_for_second_level(browser: Browser, capture: Capture) -> None:
    window = [str(capture.column(f"SELECT time_ns FROM {table} ORDER BY 1")[1])
              for table in ("messages", "snapshots")]
    wait_until(lambda: [browser.argument("from"), browser.argument("to")] == window)


@pytest.mark.parametrize("sign", ["#", "%23"])
def test_in_the_address(browser: Browser, viewer: Viewer, capture: Capture, sign: str) -> None:
    browser.open(f"{viewer.url}#flame?from=load{sign}2&to=unloaded{sign}2")
    wait_for_second_level(browser, capture)


def test_in_the_boxes(browser: Browser, viewer: Viewer, capture: Capture) -> None:
    browser.open(f"{viewer.url}#flame")
    box = browser.find("input[name=from]")
    box.send_keys("load#4", Keys.ENTER)
    wait_until(lambda: "#1 to #3" in str(box.get_property("validationMessage")))
    box.send_keys(Keys.BACKSPACE, "2")
    browser.find("input[name=to]").send_keys("unloaded", Keys.ENTER)
    wait_for_second_level(browser, capture)
