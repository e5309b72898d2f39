"""Headless Chromium, or with MEMPROF_TEST_BROWSER=firefox that, driven as a user would."""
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
from selenium.webdriver.firefox.service import Service as FirefoxService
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
        element = self.find(selector, text)
        # Firefox's driver cannot click on a row.
        (element.find_element(By.TAG_NAME, "td") if element.tag_name == "tr" else element).click()
        self.settle()

    def choose(self, name: str, text: str) -> None:
        """Picks the first option of a list that begins with the text."""
        options = self.find(f"select[name='{name}']").find_elements(By.TAG_NAME, "option")
        next(option for option in options if option.text.startswith(text)).click()
        self.settle()

    def back(self) -> None:
        shown = self.all("main > *")
        self.driver.back()
        wait_until(lambda: self.all("main > *") != shown)
        self.settle()

    def resize(self, width: int) -> None:
        self.driver.set_window_size(width, 1000)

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
        # Firefox sends no event for a move to where the pointer is.
        self.point(selector, x, y + 1).move_by_offset(0, -1).perform()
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
        """Since the last call. A request that the server refused is not one. Firefox's driver has no log."""
        if self.driver.name == "firefox":
            return []
        return [entry["message"] for entry in self.driver.get_log("browser")
                if entry["level"] == "SEVERE" and entry["source"] != "network"]


def find_programs(*names: str) -> list[str]:
    paths = [path for name in names if (path := shutil.which(name))]
    if len(paths) < len(names):
        pytest.skip(f"needs {' and '.join(names)}")
    return paths


def start_chromium(folder: Path, downloads: Path) -> Any:
    options: Any = webdriver.ChromeOptions()
    options.binary_location, driver = find_programs("chromium", "chromedriver")
    for flag in [*FLAGS, f"--user-data-dir={folder / 'profile'}"]:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # as root, it does not start otherwise
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    return webdriver.Chrome(service=Service(driver), options=options)


def start_firefox(folder: Path, downloads: Path) -> Any:
    options: Any = webdriver.FirefoxOptions()
    options.binary_location, driver = find_programs("firefox-esr", "geckodriver")
    for flag in "--headless", "--width=1440", "--height=1000":
        options.add_argument(flag)
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(downloads))
    service = FirefoxService(driver, log_path=str(folder / "driver.log"))
    return webdriver.Firefox(service=service, options=options)


@contextlib.contextmanager
def open_browser(folder: Path) -> Iterator[Browser]:
    downloads = folder / "downloads"
    downloads.mkdir()
    start = start_firefox if os.environ.get("MEMPROF_TEST_BROWSER") == "firefox" else start_chromium
    with start(folder, downloads) as driver:
        yield Browser(driver, downloads)
