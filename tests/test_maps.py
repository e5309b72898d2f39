"""Finding one mapping reads the list of a process's mappings only that far."""
from support import Memprof, run

MAPPINGS = 1000


def test_a_mapping_is_whole_wherever_the_reading_stops(memprof: Memprof) -> None:
    right, read_for_lowest = map(int, run([memprof.test_program("read_maps"), MAPPINGS]).stdout.split())
    assert right == MAPPINGS
    assert read_for_lowest < MAPPINGS / 2
