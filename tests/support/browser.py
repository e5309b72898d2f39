"""Headless Chromium, driven as a user would."""
import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import pytest
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.webelement import WebElement

from .processes import wait_until

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--window-size=1440,1000"]


class Browser:
    def __init__(self, driver: Any, downloads: Path) -> None:
        self.driver = driver
        self.downloads = downloads

    def open(self, url: str) -> None:
        self.driver.get("about:blank")
        self.driver.get(url)
        self.settle()

    def settle(self) -> None:
        """Waits until nothing is loading, and what was loaded has been drawn."""
        wait_until(lambda: self.all("main > *") and not self.all(".loading, [aria-busy=true]"))
        self.driver.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")

    def all(self, selector: str) -> list[WebElement]:
        elements: list[WebElement] = self.driver.find_elements(By.CSS_SELECTOR, selector)
        return elements

    def find(self, selector: str, text: str = "") -> WebElement:
        """Waits for a visible element that holds the text."""
        def matching() -> list[WebElement]:
            with contextlib.suppress(StaleElementReferenceException):
                script = ("return [...document.querySelectorAll(arguments[0])]"
                          ".filter((e) => e.checkVisibility() && e.textContent.includes(arguments[1]))")
                found: list[WebElement] = self.driver.execute_script(script, selector, text)
                return found
            return []

        return wait_until(matching)[0]

    def click(self, selector: str, text: str = "") -> None:
        self.find(selector, text).click()
        self.settle()

    def actions(self) -> Any:
        return ActionChains(self.driver, duration=0)  # type: ignore[no-untyped-call]

    def point(self, selector: str, x: float, y: float) -> Any:
        """Actions that begin by moving to a place, measured from an element's top left corner."""
        element = self.find(selector)
        size = element.size
        return self.actions().move_to_element_with_offset(element, int(x - size["width"] / 2),
                                                          int(y - size["height"] / 2))

    def wheel(self, selector: str, amount: int) -> None:
        self.actions().scroll_from_origin(ScrollOrigin.from_element(self.find(selector)), 0, amount).perform()

    def tooltip(self, selector: str, x: float, y: float) -> str:
        self.point(selector, x, y).perform()
        return "".join(element.text for element in self.all(".tooltip"))

    def argument(self, name: str) -> str:
        """From the URL."""
        return dict(parse_qsl(self.driver.current_url.partition("?")[2])).get(name, "")

    def downloaded(self, name: str) -> str:
        path = self.downloads / name
        wait_until(lambda: list(self.downloads.iterdir()) == [path] and path.stat().st_size)
        text = path.read_text()
        path.unlink()
        return text

    def script_errors(self) -> list[str]:
        """Since the last call. A request that the server refused is not one."""
        return [entry["message"] for entry in self.driver.get_log("browser")
                if entry["level"] == "SEVERE" and entry["source"] != "network"]


@contextlib.contextmanager
def open_browser(folder: Path) -> Iterator[Browser]:
    chromium, chromedriver = shutil.which("chromium"), shutil.which("chromedriver")
    if not chromium or not chromedriver:
        pytest.skip("needs chromium and chromedriver")
    downloads = folder / "downloads"
    downloads.mkdir()
    options: Any = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in [*FLAGS, f"--user-data-dir={folder / 'profile'}"]:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # as root, it does not start otherwise
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    with webdriver.Chrome(service=Service(chromedriver), options=options) as driver:
        yield Browser(driver, downloads)
