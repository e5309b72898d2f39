"""Compiling the programs that tests record."""
from ctypes.util import find_library
from pathlib import Path

from .processes import Argument, run

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "programs"
MIMALLOC = find_library("mimalloc") or "libmimalloc.so"  # its version differs between systems
SKIPPED = 77  # as in common.h


class Builder:
    """Compiles each source once for each set of flags."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._built: dict[tuple[str, ...], Path] = {}

    def __call__(self, source: str | Path, *flags: Argument, compiler: str | None = None,
                 name: str | None = None) -> Path:
        """Builds `source`, absolute or under tests/programs, with -O2 -g and then `flags`.

        The result is called `name`, by default the source's stem, and lies in a folder of its own.
        """
        path = PROGRAMS / source
        name = name or path.stem
        command = (compiler or ("g++" if path.suffix == ".cpp" else "gcc"), "-O2", "-g", "-D_GNU_SOURCE",
                   f"-I{PROGRAMS}", f"-I{ROOT / 'include'}", str(path), *map(str, flags))
        key = (name, *command)
        if key not in self._built:
            output = self._folder / str(len(self._built)) / name
            output.parent.mkdir(exist_ok=True)
            run([*command, "-o", output])
            self._built[key] = output
        return self._built[key]

    def library(self, source: str | Path, *flags: Argument, compiler: str | None = None,
                name: str | None = None) -> Path:
        """Builds a shared library, by default lib<stem>.so."""
        return self(source, "-shared", "-fPIC", *flags, compiler=compiler,
                    name=name or f"lib{Path(source).stem}.so")
