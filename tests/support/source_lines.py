"""Line numbers in test programs, found by comment so that editing a program breaks no test."""
from .builder import PROGRAMS


def line_of(source: str, comment: str) -> int:
    """The only line of `source`, under tests/programs, that has /* comment */."""
    lines = (PROGRAMS / source).read_text().splitlines()
    (number,) = [number for number, text in enumerate(lines, 1) if f"/* {comment} */" in text]
    return number
