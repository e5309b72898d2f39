"""Jobs that are spread over the cores keep their order, and take few threads from the program's limit."""
import os

import pytest

from support import Memprof, run

PIECES = 1000


@pytest.mark.parametrize("pipelines", [1, 16])
def test_all_pipelines_share_three_helpers(memprof: Memprof, pipelines: int) -> None:
    program = memprof.test_program("run_pipelines")
    ordered, helpers = map(int, run([program, pipelines, PIECES]).stdout.split())
    assert ordered == pipelines * PIECES
    assert min(len(os.sched_getaffinity(0)) - 1, 1) <= helpers <= 3
