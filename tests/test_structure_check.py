"""scripts/check_structure.py, on made-up source trees."""
from pathlib import Path

import pytest

from support import ROOT, run

SOUND = {"core/a/a.h": '#include "core/b/b.h"\nstruct mp_a {\n};\n', "core/b/b.h": '#include "wire/c.h"\n',
         "wire/c.h": "struct mp_a;\n"}


@pytest.mark.parametrize("added, fault", [
    ("", ""),
    ('#include "core/a/a.h"\n', "wire/d.c uses core/a/"),
    ("enum mp_a { A };\n", "mp_a is defined in core/a/a.h and wire/d.c")])
def test_faults_are_named(tmp_path: Path, added: str, fault: str) -> None:
    for name, text in {**SOUND, "wire/d.c": added}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert fault in run([ROOT / "scripts" / "check_structure.py", tmp_path], status=int(bool(fault))).stderr
