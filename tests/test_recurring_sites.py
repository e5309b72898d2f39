"""`memprof frames` finds the sites that allocate in most frames, or in every nth."""
import random
import re
import statistics
import string

import pytest

from support import Builder, Capture, Memprof


def record(memprof: Memprof, build: Builder, count: int, sites: dict[str, list[int]]) -> Capture:
    """`sites` has the frame of each block of each letter."""
    frames = [""] * count
    for letter, numbers in sites.items():
        for number in numbers:
            frames[number] += letter
    return memprof.run([build("frame_script.c")], input="".join(f"{frame}\n" for frame in frames))


def test_patterns(memprof: Memprof, build: Builder) -> None:
    capture = record(memprof, build, 600, {
        "a": list(range(600)), "b": [frame for frame in range(600) if frame % 10],
        "c": list(range(0, 600, 2)), "d": list(range(5, 600, 11)) * 3, "e": [100, 303, 506],
        "f": [60 * second + second % 3 for second in range(10)],  # a timer
        "g": list(range(100, 200, 4)), "h": list(range(250)), "i": [70, 500], "j": [70, 90, 200, 380, 590]})
    rows = memprof.rows("frames", capture.path, "--show", "recurring")
    assert [(row["function"], row["pattern"], row["period"], row["frame_count"], row["count_each_time"],
             row["bytes_each_time"]) for row in rows] == [
        ("site_b", "most", None, 486, 1, 98), ("site_c", "every 2nd", 2, 270, 1, 99),
        ("site_d", "every 11th", 11, 50, 3, 300), ("site_f", "every 61st", 61, 9, 1, 102),
        ("site_e", "every 203rd", 203, 3, 1, 101)]
    overview = memprof.command("frames", capture.path).stdout
    assert re.search(r"every frame.*site_a.*\nmost +90\.0% .*site_b.*\nevery 2nd +50\.0% .*site_c",
                     overview, re.S)
    assert "site_g" not in overview
    (burst,) = memprof.rows("frames", capture.path, "--show", "recurring", "--frames", "100-199",
                            "--function", "site_g")
    assert burst["period"] == 4


def test_sampling_is_mentioned(memprof: Memprof, build: Builder) -> None:
    capture = memprof.run([build("frame_script.c")], "--sample", "512K", input="a\n" * 20)
    assert "Sites may be missing" in memprof.command("frames", capture.path).stdout


def model_period(frames: list[int], count: int) -> int | None:
    gaps = [later - earlier for earlier, later in zip(frames, frames[1:])]
    if len(gaps) < 2:
        return None
    median = statistics.median_low(gaps)
    regular = [gap for gap in gaps if abs(gap - median) <= (median // 10 if len(gaps) > 3 else 0)]
    is_periodic = median > 1 and len(regular) * 5 >= len(gaps) * 4 and (len(regular) + 1) * median > count / 2
    return median if is_periodic else None


def random_frames(rng: random.Random, count: int) -> list[int]:
    period, jitter = rng.choice([1, 1, 2, 3, 10, 25, count // 3]), rng.choice([0, 0, 1, 3])
    first, end = rng.choice([(0, count), (0, count), sorted(rng.sample(range(count), 2))])
    kept = rng.choice([1, 1, 0.95, 0.8, 0.5])
    frames = [min(frame + rng.randint(0, jitter), count - 1) for frame in range(first, end, period)
              if rng.random() < kept]
    return frames + rng.choices(range(count), k=rng.choice([0, 0, 1, 5]))


@pytest.mark.parametrize("seed", range(12))
def test_sites_are_as_in_a_model(memprof: Memprof, build: Builder, seed: int) -> None:
    rng = random.Random(seed)
    count = rng.choice([12, 100, 1500])
    warmup = rng.randrange(1, count // 2)
    sites = {letter: random_frames(rng, count) for letter in string.ascii_lowercase}
    capture = record(memprof, build, count, sites)
    steady, recurring = set(), {}
    for letter, numbers in sites.items():
        blocks = [number for number in numbers if number >= warmup]
        frames = sorted(set(blocks))
        period = model_period(frames, count - warmup)
        if len(frames) == count - warmup:
            steady.add(f"site_{letter}")
        elif period or len(frames) > (count - warmup) / 2:
            each_time = pytest.approx(len(blocks) / len(frames), rel=1e-3)
            recurring[f"site_{letter}"] = (period, len(frames), each_time)
    assert recurring
    assert {row["function"]: (row["period"], row["frame_count"], row["count_each_time"]) for row in
            memprof.rows("frames", capture.path, "--show", "recurring", "--warmup", warmup)} == recurring
    assert {row["function"] for row in
            memprof.rows("frames", capture.path, "--show", "steady", "--warmup", warmup)} == steady
