"""What tests need to build programs, record them and read the captures.

    def test_leak(memprof: Memprof, build: Builder) -> None:
        capture = memprof.record([build("leak.c", "-pthread")], env={"MEMPROF_DEPTH": "8"})
        assert capture.value("SELECT sum(bytes) FROM leaks WHERE function = 'leak_here'") == 700
        assert "leak_here" in memprof.command("leaks", capture.path).stdout
"""
from .builder import MIMALLOC, PROGRAMS, ROOT, SKIPPED, Builder
from .processes import Argument, Result, run, started, wait_until
from .product import Capture, Memprof, Row

__all__ = ["MIMALLOC", "PROGRAMS", "ROOT", "SKIPPED", "Argument", "Builder", "Capture", "Memprof", "Result",
           "Row", "run", "started", "wait_until"]
