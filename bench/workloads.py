"""The programs whose overhead is measured. Each function prepares its input in the scratch folder."""
import functools
import json
import random
import socket
import subprocess
import time
from collections.abc import Callable

import formulas
from measure import BENCH, Bench, Failed, Workload

INPUTS = BENCH / "programs"
CHURN_ALLOCATIONS = 3_000_000


def python(bench: Bench, length: int = 1) -> Workload:
    return Workload(["/usr/bin/python3", INPUTS / "json_round_trip.py", str(6 * length)],
                    env=["PYTHONMALLOC=malloc"])


def sqlite(bench: Bench) -> Workload:
    return Workload(["sqlite3", ":memory:", f".read '{INPUTS / 'orders.sql'}'"])


def lua(bench: Bench, length: int = 1) -> Workload:
    return Workload(["lua5.4", INPUTS / "trees.lua", str(200 * length)])


def word_index(bench: Bench, length: int = 1) -> Workload:
    return Workload([bench.compile("word_index.cpp"), str(30 * length)])


def jq(bench: Bench) -> Workload:
    """Reshapes a generated list of orders."""
    generator = random.Random(1)
    orders = [{"customer": f"c{generator.randrange(5000)}", "price": generator.randrange(100),
               "items": [f"i{generator.randrange(999)}" for _ in range(5)]} for _ in range(60_000)]
    (bench.scratch / "orders.json").write_text(json.dumps(orders))
    return Workload(["jq", "-c", ".[] | {customer, price, items: (.items | sort)}", "orders.json"])


def git(bench: Bench) -> Workload:
    """Prints every patch of a generated history."""
    generator = random.Random(1)
    files = [[f"line {generator.random()}\n" for _ in range(150)] for _ in range(40)]
    stream = []
    for commit in range(5000):
        number = generator.randrange(len(files))
        files[number][generator.randrange(150)] = f"changed by {commit}\n"
        text = "".join(files[number])
        stream.append(f"commit refs/heads/main\ncommitter bench <> {commit} +0000\ndata 4\nEdit\n"
                      f"M 644 inline folder{number % 5}/file{number}\ndata {len(text)}\n{text}\n")
    command = ["git", f"--git-dir={bench.scratch / 'history'}"]
    subprocess.run([*command, "init", "--quiet", "--bare", "--initial-branch=main"], check=True)
    subprocess.run([*command, "fast-import", "--quiet"], input="".join(stream), text=True, check=True)
    return Workload([*command, "log", "--patch", "--stat", "--patience"])


def compiler(bench: Bench) -> Workload:
    """Runs g++'s compiler proper, since heaptrack does not follow the driver's children."""
    source = bench.scratch / "containers.ii"
    subprocess.run(["g++", "-E", "-o", source, INPUTS / "containers.cpp"], check=True)
    cc1plus = subprocess.check_output(["g++", "-print-prog-name=cc1plus"], text=True).strip()
    return Workload([cc1plus, "-fpreprocessed", "-quiet", "-O2", source, "-o", "containers.s"])


def clang(bench: Bench) -> Workload:
    """Has tens of thousands of distinct stacks. It runs in one process, so heaptrack sees it all."""
    return Workload(["clang++", "-std=c++17", "-O2", "-S", INPUTS / "containers.cpp", "-o", "containers.s"])


def large_clang(bench: Bench) -> Workload:
    """Has about 200,000 distinct stacks."""
    return Workload(["clang++", "-std=c++17", "-O2", "-g", "-S", INPUTS / "search.cpp", "-o", "search.s"])


def z3(bench: Bench) -> Workload:
    """Runs its whole chain of tactics on each problem."""
    (bench.scratch / "problems.smt2").write_text(formulas.problems(150, "(check-sat-using default)"))
    return Workload(["z3", "problems.smt2"])


def cvc5(bench: Bench) -> Workload:
    (bench.scratch / "problems.smt2").write_text(formulas.problems(100, "(check-sat)"))
    return Workload(["cvc5", "--incremental", "problems.smt2"])


def yosys(bench: Bench) -> Workload:
    return Workload(["yosys", "-q", "-p", "synth -noabc -top filter", INPUTS / "filter.v"])


def redis(bench: Bench) -> Workload:
    """Sends a fresh server a long pipeline of writes, the last of which shuts it down."""
    address = bench.scratch / "redis.socket"
    generator = random.Random(1)
    commands = ["CLIENT REPLY OFF"]
    for number in range(80_000):
        key, value = generator.randrange(20_000), "v" * generator.randrange(1, 100)
        commands += [f"SET s{key} {value}", f"HSET h{key % 999} {number} {value}", f"DEL s{key + 1}",
                     f"ZADD z{key % 99} {key} m{number}"]
    pipeline = "\r\n".join([*commands, "SHUTDOWN NOSAVE", ""]).encode()

    def client() -> None:
        deadline = time.monotonic() + 30
        with socket.socket(socket.AF_UNIX) as connection:
            while connection.connect_ex(str(address)):
                if time.monotonic() > deadline:
                    raise Failed("redis-server did not start")
                time.sleep(0.001)
            connection.sendall(pipeline)
            connection.recv(1)

    return Workload(["redis-server", "--port", "0", "--unixsocket", address], client=client)


def churn(threads: int, bench: Bench) -> Workload:
    return Workload([bench.compile("churn.c"), str(threads), str(CHURN_ALLOCATIONS)])


def scale(bench: Bench, dimension: str, count: int) -> Workload:
    return Workload([bench.compile("scale.c"), dimension, str(count)], tells_end=True)


WORKLOADS: dict[str, Callable[[Bench], Workload]] = {
    "python": python, "sqlite": sqlite, "git": git, "g++": compiler, "clang++": clang,
    "clang++large": large_clang, "z3": z3, "redis": redis, "lua": lua, "jq": jq, "std::map": word_index,
    **{f"churn{threads}": functools.partial(churn, threads) for threads in (1, 2, 8, 64)},
    # Never tune on these two: they show whether gains carry over to other programs.
    "cvc5": cvc5, "yosys": yosys,
}

# Those that can run for longer without growing.
STEADY_WORKLOADS: dict[str, Callable[[Bench, int], Workload]] = {
    "python": python, "lua": lua, "std::map": word_index,
}

# What an exit has to wait for, and what scale.c takes. A capture of up to 200,000 allocations is expanded.
EXITS = {
    "10 allocations": ("events", 20), "20,000 allocations": ("events", 40_000),
    "190,000 allocations": ("events", 380_000), "190,000 zones": ("zones", 190_000),
    "2,000,000 allocations": ("events", 4_000_000), "2,000,000 blocks left live": ("kept", 2_000_000),
    "30,000 stacks": ("stacks", 30_000),
}
