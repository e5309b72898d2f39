#!/usr/bin/env python3
"""Fails if folders include each other in a cycle, or if two files define a type of the same name."""
import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

PRODUCT = ("core", "preload", "query", "wire")
INCLUDE = re.compile(r'^\s*#\s*include\s+"([^"]+)"', re.M)
DEFINITION = re.compile(r"\b(?:struct|union|enum)\s+(?:__attribute__\(\(.*\)\)\s+)?(mp_\w+)\s*\{")


def sources(root: Path) -> dict[Path, str]:
    return {path.relative_to(root): path.read_text()
            for folder in PRODUCT for path in sorted((root / folder).rglob("*.[ch]"))}


def include_cycles(texts: dict[Path, str]) -> Iterator[str]:
    uses: dict[Path, dict[Path, Path]] = defaultdict(dict)  # folder, used folder: a file that does so
    for path, text in texts.items():
        for included in map(Path, INCLUDE.findall(text)):
            if included in texts and included.parent != path.parent:
                uses[path.parent].setdefault(included.parent, path)
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        yield "an include cycle: " + ", ".join(f"{uses[folder][used]} uses {used}/"
                                               for folder, used in zip(cycle, cycle[1:]))


def types_defined_twice(texts: dict[Path, str]) -> Iterator[str]:
    files: dict[str, set[Path]] = defaultdict(set)
    for path, text in texts.items():
        for name in DEFINITION.findall(text):
            files[name].add(path)
    for name, paths in sorted(files.items()):
        if len(paths) > 1:
            yield f"{name} is defined in {' and '.join(map(str, sorted(paths)))}"


def main() -> int:
    texts = sources(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parents[1])
    faults = [*include_cycles(texts), *types_defined_twice(texts)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
