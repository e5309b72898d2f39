"""A tracked block's address may be any number, such as a GPU's handle or offset."""
import pytest

from support import Builder, Memprof

COUNT = 600_000


@pytest.mark.parametrize("step", [1, 1 << 20, 0x9e3779b97f4a7c15], ids=["dense", "sparse", "all 64 bits"])
@pytest.mark.parametrize("way", [[], ["daemon"]], ids=["alone", "daemon"])
def test_each_counts_once(memprof: Memprof, build: Builder, step: int, way: list[str]) -> None:
    capture = memprof.record([build("handles.c"), str(step), str(COUNT), *way])
    assert capture.tuples("SELECT total_count, live_count, live_bytes FROM pools WHERE pool = 'handles'") == [
        (COUNT, COUNT // 3 * 2, COUNT // 3 * 20)]
    assert capture.query("SELECT * FROM problems") == []
