"""An install works after it has been moved, and other builds can find it."""
import re
from pathlib import Path

import pytest

from support import ROOT, Memprof, run

SOURCE = """#include <memprof.h>
#include <stdlib.h>
void *volatile block;
int main(void) { MEMPROF_POOL("consumer"); block = malloc(123); return 0; }
"""
TRACY_SOURCE = '#include <tracy/Tracy.hpp>\nint main() { ZoneScopedN("ported"); }\n'
PROJECT = """cmake_minimum_required(VERSION 3.20)
project(consumer C CXX)
find_package(memprof 0.1 REQUIRED)
add_executable(app app.c)
target_link_libraries(app memprof::memprof)
add_executable(ported ported.cpp)
target_compile_definitions(ported PRIVATE TRACY_ENABLE)
target_link_libraries(ported memprof::tracy)
add_custom_target(profile ALL memprof::cli run -o app.db -- $<TARGET_FILE:app>)
"""
BINDING = """void ___tracy_emit_messageL(const char *, int);
__attribute__((constructor)) static void begin(void) { ___tracy_emit_messageL("bound", 0); }
"""
TRACY_PROJECT = """cmake_minimum_required(VERSION 3.20)
project(consumer C CXX)
{}
add_executable(ported ported.cpp binding.c)
target_link_libraries(ported Tracy::TracyClient)
"""
POOL_BYTES = "SELECT live_bytes FROM pools WHERE pool = 'consumer'"


@pytest.fixture(scope="module")
def installed(memprof: Memprof, tmp_path_factory: pytest.TempPathFactory) -> Memprof:
    if not (memprof.prefix / "CMakeCache.txt").exists():
        pytest.skip("the product under test is not a build tree")
    folder = tmp_path_factory.mktemp("install")
    run(["cmake", "--install", memprof.prefix, "--prefix", folder / "first"])
    return Memprof((folder / "first").rename(folder / "moved"), folder)


def test_public_files(installed: Memprof) -> None:
    for name in "bin/memprof", "lib/libmemprof.so", "lib/memprof_sqlite.so", "include/memprof.h":
        assert (installed.prefix / name).is_file()
    for path in [*installed.prefix.glob("lib/pkgconfig/*"), *installed.prefix.glob("lib/cmake/*/*")]:
        assert not re.search(rf"(?<![\w}}]){re.escape(str(ROOT))}", path.read_text())


def test_cmake_package(installed: Memprof, tmp_path: Path) -> None:
    for name, text in ("app.c", SOURCE), ("ported.cpp", TRACY_SOURCE), ("CMakeLists.txt", PROJECT):
        (tmp_path / name).write_text(text)
    run(["cmake", "-S", tmp_path, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={installed.prefix}"])
    run(["cmake", "--build", tmp_path])
    assert installed.rows("query", tmp_path / "app.db", POOL_BYTES) == [{"live_bytes": 123}]
    assert installed.record([tmp_path / "ported"]).column("SELECT name FROM zone_stats") == ["ported"]


def test_pkg_config(installed: Memprof, tmp_path: Path) -> None:
    def ask(*arguments: str) -> list[str]:
        return run(["pkg-config", *arguments],
                   {"PKG_CONFIG_PATH": installed.prefix / "lib" / "pkgconfig"}).stdout.split()

    run(["gcc", "-x", "c", "-", "-o", tmp_path / "app", *ask("--cflags", "--libs", "memprof")], input=SOURCE)
    run(["g++", "-x", "c++", "-", "-fsyntax-only", *ask("--cflags", "memprof-tracy")], input=TRACY_SOURCE)
    run(["gcc", "-x", "c", "-", "-o", tmp_path / "bound", *ask("--libs", "memprof-tracy-client")],
        input=BINDING + "int main(void) { return 0; }")
    assert installed.record([tmp_path / "bound"]).column("SELECT text FROM messages") == ["bound"]
    (shim,) = ask("--variable=preload", "memprof")
    capture = installed.record([tmp_path / "app"], {"LD_PRELOAD": shim})
    assert capture.sqlite(POOL_BYTES, extension=True) == [{"live_bytes": 123}]


@pytest.mark.parametrize("finding", ["find_package(Tracy 0.11 REQUIRED)",
                                     "add_subdirectory(${TRACY_SOURCE} tracy)"])
def test_a_project_that_looks_for_tracy(installed: Memprof, tmp_path: Path, finding: str) -> None:
    (tmp_path / "binding.c").write_text(BINDING)
    (tmp_path / "ported.cpp").write_text(TRACY_SOURCE)
    (tmp_path / "CMakeLists.txt").write_text(TRACY_PROJECT.format(finding))
    run(["cmake", "-S", tmp_path, "-B", tmp_path, f"-DTracy_DIR={installed.prefix}/lib/memprof/tracy",
         f"-DTRACY_SOURCE={installed.prefix}/include/memprof/compat"])
    run(["cmake", "--build", tmp_path])
    capture = installed.record([tmp_path / "ported"])
    assert capture.column("SELECT name FROM zone_stats UNION ALL SELECT text FROM messages") == [
        "ported", "bound"]


def test_shim_found_through_the_library_path_or_a_link(installed: Memprof, scripted: Path,
                                                       tmp_path: Path) -> None:
    (tmp_path / "link.so").symlink_to(installed.shim)
    for variables in ({"LD_PRELOAD": "libmemprof.so", "LD_LIBRARY_PATH": installed.shim.parent},
                      {"LD_PRELOAD": "./link.so"}):
        capture = installed.record(["sh", "-c", f"cd /; {scripted} leak=7"], variables, cwd=tmp_path)
        assert capture.value("SELECT sum(blocks) FROM leaks WHERE function = 'leak_here'") == 7
