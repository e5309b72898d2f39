"""The collector's own memory, which counts against the limits of the program that it records."""
from pathlib import Path

import pytest

from support import Memprof, wait_until
from support.scripted import blocks, collector_pid, waiting

MILLION = 1_000_000


def test_a_live_block_takes_about_20_bytes(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.new_capture()
    steps = [f"leak_small={MILLION}", "wait", f"leak_small={3 * MILLION}", "wait"]
    with waiting(capture, [scripted, *steps], {"MEMPROF_LEAK_SCAN": "0"}) as program:
        folder = Path(f"/proc/{collector_pid(capture)}")

        def resident_bytes_at(count: int) -> int:
            wait_until(lambda: blocks(capture, "leak_small_blocks")[1] == count)
            return int((folder / "status").read_text().split("RssAnon:")[1].split()[0]) * 1024

        if "libjemalloc" not in (folder / "maps").read_text():
            pytest.skip("a sanitizer brings its own allocator")
        before_bytes = resident_bytes_at(MILLION)
        program.advance()
        # Up to three batches of events may be touched for the first time meanwhile.
        assert resident_bytes_at(4 * MILLION) - before_bytes < 3 * MILLION * 22 + (9 << 20)
        program.finish()
