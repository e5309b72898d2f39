"""The program never waits for debug information. A debuginfod server that stalls stands for that."""
from pathlib import Path

from support import Builder, Memprof
from support.scripted import waiting
from support.slow_names import slow_names, without_debug_information


def test_the_program_runs_on_while_names_are_missing(memprof: Memprof, build: Builder,
                                                     tmp_path: Path) -> None:
    program = without_debug_information(build("no_waiting.c", "-pthread"), tmp_path)
    plugin = tmp_path / "plugin.so"
    plugin.write_bytes(build.library("no_waiting.c", "-DPLUGIN").read_bytes())
    capture = memprof.new_capture()
    with slow_names(tmp_path) as server, waiting(capture, [program, plugin], server.env) as recorded:
        assert server.asked.wait(60)
        server.may_answer.set()
        recorded.finish()

    assert capture.finished().tuples(
        "SELECT function, file NOT NULL, sum(total_count), sum(peak_bytes), sum(bytes_at_peak) FROM sites "
        "WHERE function IN ('churn_here', 'leak_here', 'rise_and_fall') GROUP BY 1, 2") == [
        ("churn_here", 0, 1000000, 2003, 0), ("leak_here", 0, 4, 4 * 1007, 0),
        ("leak_here", 1, 3, 3 * 1007, 0), ("rise_and_fall", 0, 1000, 3001000, 3001000)]
