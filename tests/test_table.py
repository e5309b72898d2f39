"""The collector's hash table holds what an array would."""
import pytest

from support import Memprof, run


@pytest.mark.parametrize("keys", [3, 50, 5000, 120_000])
def test_random_changes_equal_an_array(memprof: Memprof, keys: int) -> None:
    most, differences = map(int, run([memprof.test_program("check_table"), keys + 1, keys]).stdout.split())
    assert most > keys / 3
    assert differences == 0
