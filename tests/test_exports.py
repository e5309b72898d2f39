"""Each export is read by the tool that it is meant for, and a failed one spoils nothing."""
import gzip
import itertools
import os
import re
import resource
import shutil
import signal
import stat
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from support import Argument, Builder, Capture, Memprof, run, started, wait_until

FORMATS = ["pprof", "folded", "flamegraph", "chrome", "massif"]
MEASURES = {"bytes": "total_bytes", "count": "total_count", "live": "live_bytes", "peak": "bytes_at_peak"}
HOSTILE_FUNCTION = "f<[u8; 4]>::{lambda#1}\n\x1b[31m"


@pytest.fixture(scope="module")
def scene(memprof: Memprof, build: Builder) -> Capture:
    return memprof.record([build("budget_scene.c", "-pthread")])


def edited(capture: Capture, folder: Path, sql: str) -> Capture:
    copy = Capture(capture.memprof, Path(shutil.copy(capture.path, folder)))
    run(["sqlite3", copy.path, sql])
    return copy


@pytest.fixture
def hostile(scene: Capture, tmp_path: Path) -> Capture:
    return edited(scene, tmp_path, f"UPDATE names SET name = '{HOSTILE_FUNCTION}' || x'ff'"
                                   " WHERE name = 'leak_here'")


def export(capture: Capture, format_name: str, *options: Argument) -> Path:
    path = capture.path.with_name("exported")
    capture.memprof.command("export", capture.path, "--format", format_name, "-o", path, *options)
    return path


def pprof(path: Path, *options: str) -> str:
    result = run(["go", "tool", "pprof", "-nodefraction=0", *options, path], {"HOME": path.parent})
    assert result.stderr == ""
    return result.stdout


def pprof_flat(path: Path, *options: str) -> dict[str, int]:
    rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +\S+ +\S+% +(.*?)(?: \(inline\))?$",
                      pprof(path, "-top", *options), re.M)
    return {function: int(value) for value, function in rows if int(value)}


def folded(capture: Capture, *options: str) -> dict[str, int]:
    lines = export(capture, "folded", *options).read_text().splitlines()
    stacks = {stack: int(value) for stack, value in (line.rsplit(" ", 1) for line in lines)}
    assert len(stacks) == len(lines)
    return stacks


def by_function(capture: Capture, column: str) -> dict[str, int]:
    return dict(capture.tuples(f"SELECT function, sum({column}) AS n FROM sites GROUP BY 1 HAVING n > 0"))


@pytest.mark.parametrize("sample_type, column", [
    ("alloc_objects", "total_count"), ("alloc_space", "total_bytes"), ("inuse_objects", "live_count"),
    ("inuse_space", "live_bytes"), ("peak_space", "bytes_at_peak")])
def test_pprof_agrees_with_sql(scene: Capture, sample_type: str, column: str) -> None:
    unit = ["-unit=B"] if sample_type.endswith("space") else []
    assert pprof_flat(export(scene, "pprof"), f"-sample_index={sample_type}",
                      *unit) == by_function(scene, column)


def test_pprof_has_lines_inlining_pools_and_build_ids(scene: Capture) -> None:
    profile = export(scene, "pprof")
    assert gzip.decompress(profile.read_bytes())
    assert pprof_flat(profile, "-unit=B", "-tagfocus=pool=image") == {
        "new_pixels": 1 << 20,
        "decode_image": 3000
    }
    assert re.search(r"new_pixels \(inline\)\s+decode_image\s+load", pprof(profile, "-traces"))
    assert re.search(r"4.88kB .*cache = malloc\(5000\)", pprof(profile, "-list=fill_cache"))
    build_id = scene.value("SELECT build_id FROM modules WHERE name = 'budget_scene'")
    assert f"File: budget_scene\nBuild ID: {build_id}\nType: alloc_space" in pprof(profile, "-top")


def test_pprof_opens_on_the_measure(scene: Capture) -> None:
    assert pprof_flat(export(scene, "pprof", "--by", "lost"), "-unit=B") == {"leak_here": 700}
    assert pprof_flat(export(scene, "pprof", "--by", "count", "--frames", "6")) == {
        "spawn_particles": 9,
        "churn_here": 2
    }


def test_unscanned_leaks_are_not_shown_as_none(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("scripted.c"), "leak=1"], {"MEMPROF_LEAK_SCAN": "0"})
    assert "lost_space" not in pprof(export(capture, "pprof"), "-raw")
    assert "--by leaked" in memprof.command("export", capture.path, "--format=folded", "--by=lost",
                                            status=2).stderr


def test_cpu_samples(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("scripted.c"), "churn=2000000"], {"MEMPROF_CPU": "1000"})
    samples = capture.value("SELECT count(*) FROM cpu_samples")
    if not samples:
        pytest.skip("this machine does not allow CPU sampling")
    assert sum(folded(capture, "--by", "cpu").values()) == samples
    assert f"<title>all ({samples:,} samples" in export(capture, "flamegraph", "--by", "cpu").read_text()
    assert sum(pprof_flat(export(capture, "pprof"), "-sample_index=samples").values()) == samples
    assert sum(pprof_flat(export(capture, "pprof", "--by", "cpu"), "-unit=ms").values()) == samples


@pytest.mark.parametrize("measure", MEASURES)
def test_folded_agrees_with_sql(scene: Capture, measure: str) -> None:
    innermost: Counter[str] = Counter()
    for stack, value in folded(scene, "--by", measure).items():
        innermost[stack.split(";")[-1]] += value
        assert stack.split(";")[0] in ("main", "load")
    assert innermost == by_function(scene, MEASURES[measure])


@pytest.mark.parametrize("options, total", [
    (["--pool", "particles"], 3600), (["--zone", "update"], 4880), (["--thread", "loader"], 1051576),
    (["--function", "fill_cache"], 5000), (["--frames", "6"], 1928), (["--zone", "draw"], 0)])
def test_filters(scene: Capture, options: list[str], total: int) -> None:
    assert sum(folded(scene, *options).values()) == total


def snapshots(path: Path) -> list[tuple[float, int, str]]:
    found = re.findall(r"time=(.*)\nmem_heap_B=(.*)\n.*\n.*\nheap_tree=(.*)", path.read_text())
    return [(float(time), int(size), tree) for time, size, tree in found]


def test_massif(scene: Capture) -> None:
    path = export(scene, "massif")
    peak, live = scene.tuples("SELECT peak_bytes, live_bytes FROM processes")[0]
    result = run(["ms_print", path])
    assert result.stderr == "" and "(peak)" in result.stdout
    assert re.search(rf"\({peak:,}B\) \(heap allocation functions\).*\n.*\(1,048,576B\) 0x0: new_pixels "
                     r"\(budget_scene.c:\d+\)\n.*decode_image", result.stdout)
    taken = snapshots(path)
    assert [time for time, _, _ in taken] == sorted(time for time, _, _ in taken)
    assert [size for _, size, tree in taken if tree == "peak"] == [peak]
    assert max(size for _, size, _ in taken) == peak
    assert taken[-1][1:] == (live, "detailed")
    roots = re.findall(r"mem_heap_B=(.*)\n.*\n.*\nheap_tree=(?:peak|detailed)\nn\d+: (\d+)", path.read_text())
    assert len(roots) == 11 and all(size == root for size, root in roots)


def test_massif_sums_up_the_smallest_of_many_stacks(memprof: Memprof, build: Builder) -> None:
    path = export(memprof.record([build("forking_paths.c")]), "massif")
    tree = path.read_text().split("heap_tree=peak\n")[1].split("#---")[0].splitlines()
    nodes = [(len(indent), int(count), int(size))
             for indent, count, size in re.findall(r"^( *)n(\d+): (\d+)", "\n".join(tree), re.M)]
    assert len(nodes) == len(tree) < 4096 and any("below massif's threshold (0.10%)" in line for line in tree)
    for index, (depth, count, size) in enumerate(nodes):
        below = itertools.takewhile(lambda node: node[0] > depth, nodes[index + 1:])
        children = [child_size for child_depth, _, child_size in below if child_depth == depth + 1]
        assert len(children) == count and (count == 0 or sum(children) == size)
    assert "below ms_print's threshold" in run(["ms_print", path]).stdout


def test_massif_follows_the_heap(memprof: Memprof, build: Builder) -> None:
    steps = "hold=5", "sleep=30", "hold=4", "sleep=30", "release=7", "sleep=30"
    taken = snapshots(
        export(memprof.record([build("scripted.c"), *steps]), "massif", "--function", "hold_here"))
    levels = [size // 3001 for _, size, _ in taken]
    assert [level for level in dict.fromkeys(levels) if level in (5, 9)] == [5, 9]
    assert (levels[0], max(levels), levels[-1]) == (0, 9, 2)


def test_massif_over_many_chunks(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("viewer_scene.c", "-pthread"), "crowd"])
    assert capture.value("SELECT count(*) FROM allocation_chunks") > 1
    last_ns = capture.value("SELECT min(end_ns, duration_ns) FROM processes, capture")
    sizes = [size for _, size, tree in snapshots(export(capture, "massif")) if tree != "peak"]
    moments = ", ".join(f"({last_ns - last_ns // 99 * left})" for left in range(99, -1, -1))
    assert sizes == capture.column(
        f"SELECT (SELECT total(size) FROM live_at(column1)) FROM (VALUES {moments})")


def test_hostile_names_keep_to_their_field(hostile: Capture) -> None:
    (stack,) = folded(hostile, "--function", "f<*")
    assert stack.split(";")[-2:] == ["main", r"f<[u8, 4]>::{lambda#1}\n\x1b[31m\xff"]
    assert r"{lambda_1}\n\x1b[31m\xff (budget_scene.c:" in run(["ms_print", export(hostile, "massif")]).stdout
    assert r"{lambda#1}\n\x1b[31m\xff" in pprof(export(hostile, "pprof"), "-raw")


def test_a_program_that_allocates_nothing(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("scripted.c")])
    assert folded(capture) == {}
    assert "alloc_space" in pprof(export(capture, "pprof"), "-raw")
    assert "Number of snapshots" in run(["ms_print", export(capture, "massif")]).stdout
    assert "nothing of this measure" in export(capture, "flamegraph").read_text()


def test_estimates_say_so(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("scripted.c"), "churn=1000"], {"MEMPROF_SAMPLE": "16K"})
    assert "estimates" in pprof(export(capture, "pprof"), "-comments")
    for format_name in "flamegraph", "chrome", "massif":
        assert "estimates" in export(capture, format_name).read_text()


def test_format_from_the_name_and_standard_output(memprof: Memprof, scene: Capture, tmp_path: Path) -> None:
    memprof.command("export", scene.path, "-o", tmp_path / "a.FOLDED")
    for output in [], ["-o", "-"], ["-o", "/dev/stdout"]:
        text = memprof.command("export", scene.path, "--format", "Folded", *output).stdout
        assert text == (tmp_path / "a.FOLDED").read_text() != ""


@pytest.mark.parametrize("options, cause", [([], "choose a --format"),
                                            (["--format", "xml"], "unknown format"),
                                            (["--format", "folded", "--by", "size"], "unknown measure"),
                                            (["--format", "massif", "--by", "count"], "--by"),
                                            (["--format", "pprof", "--by", "cpu"], "no CPU samples"),
                                            (["--format", "folded", "--pool", "x"], "no pool"),
                                            (["--format", "chrome", "--function", "main"], "--function")])
def test_a_mistake_leaves_the_old_file(memprof: Memprof, scene: Capture, tmp_path: Path, options: list[str],
                                       cause: str) -> None:
    (old := tmp_path / "old").write_text("precious")
    assert cause in memprof.command("export", scene.path, "-o", old, *options, status=2).stderr
    assert old.read_text() == "precious" and list(tmp_path.iterdir()) == [old]


@pytest.mark.parametrize("format_name", FORMATS)
def test_a_failed_write_leaves_the_old_file(memprof: Memprof, scene: Capture, tmp_path: Path,
                                            format_name: str) -> None:
    (old := tmp_path / "old").write_text("precious")
    command = "export", scene.path, "--format", format_name, "-o"
    memprof.command(*command, old, status=2,
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99)))
    assert old.read_text() == "precious" and list(tmp_path.iterdir()) == [old]
    assert "No space left" in memprof.command(*command, "/dev/full", status=2).stderr
    assert "No such file" in memprof.command(*command, tmp_path / "missing" / "out", status=2).stderr


def test_a_signal_leaves_no_draft(memprof: Memprof, scene: Capture, tmp_path: Path) -> None:
    many = edited(scene, tmp_path,
                  "INSERT INTO plots SELECT value, 1, 'p', 1 FROM generate_series(1, 500000)")
    with started([memprof.cli, "export", many.path, "-o", tmp_path / "trace.json"]) as process:
        wait_until(lambda: len(list(tmp_path.iterdir())) > 1)
        process.terminate()
        if process.wait() != -signal.SIGTERM:
            pytest.skip("the export finished first")
    assert list(tmp_path.iterdir()) == [many.path]


def test_no_capture_is_overwritten(memprof: Memprof, scene: Capture, tmp_path: Path) -> None:
    own, other = (Path(shutil.copy(scene.path, tmp_path / name)) for name in ("own.db", "other.db"))
    (tmp_path / "soft").symlink_to(own)
    os.link(own, tmp_path / "hard")
    for name in "own.db", "other.db", "soft", "hard", "own.db-wal":
        assert "is a capture" in memprof.command("export", own, "--format=folded", "-o", tmp_path / name,
                                                 status=2).stderr
    with own.open("ab") as appended:
        assert subprocess.run([memprof.cli, "export", own, "--format=folded"],
                              stdout=appended).returncode == 2
    assert own.read_bytes() == other.read_bytes() == scene.path.read_bytes()


def test_replacing_keeps_links_and_permissions(memprof: Memprof, scene: Capture, tmp_path: Path) -> None:
    (target := tmp_path / "target").touch(0o600)
    (link := tmp_path / "link.folded").symlink_to(target)
    memprof.command("export", scene.path, "-o", link)
    assert link.is_symlink() and "leak_here" in target.read_text()
    assert stat.S_IMODE(target.stat().st_mode) == 0o600
