"""Fixtures shared by all tests. The product under test is a build tree or an install."""
import os
import resource
import signal
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from support import ROOT, Builder, Memprof


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--prefix", type=Path, default=os.environ.get("MEMPROF_TEST_PREFIX", ROOT / "build"),
                     help="the build tree or install to test (default: $MEMPROF_TEST_PREFIX, or ./build)")


def pytest_configure() -> None:
    # Several programs crash on purpose.
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    # A shell starts background jobs with SIGINT ignored, which the programs would inherit.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def memprof(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Memprof:
    return Memprof(Path(request.config.getoption("--prefix")).resolve(), tmp_path_factory.mktemp("captures"))


@pytest.fixture(scope="session")
def build(tmp_path_factory: pytest.TempPathFactory) -> Builder:
    return Builder(tmp_path_factory.mktemp("programs"))


@pytest.fixture(scope="session")
def scripted(build: Builder) -> Path:
    """A program that allocates, waits and ends as its arguments say."""
    return build("scripted.c", "-pthread")


@pytest.fixture
def moved(memprof: Memprof) -> Iterator[Memprof]:
    """A copy of the product, in a folder that any user can use."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        for part in "bin", "lib":
            shutil.copytree(memprof.prefix / part, folder / part, copy_function=shutil.copy)
        yield Memprof(folder, folder)


@pytest.fixture(scope="session")
def engine_program(build: Builder) -> Path:
    """The example engine. Its argument is the number of frames."""
    first, *others = sorted((ROOT / "examples" / "engine").glob("*.c"))
    return build(first, *others, "-pthread", name="example-engine")
