"""Measures the installed command against its targets, and exits with 1 if it misses one. Needs a Unix."""

import argparse
import gzip
import os
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Iterator
from functools import cache, partial
from itertools import chain, count, islice, repeat
from pathlib import Path
from typing import NamedTuple

COMMAND = [sys.executable, "-m", "trace2perfetto", "-q"]
HERE = Path(__file__).parent
SUMMARY = HERE.parent / "examples" / "nvprof.txt"
MEGABYTE = 1 << 20

# The input, the output, and the most time and bytes per event that it may take.
CASES = (
    ("nsys-db", "pftrace", 1.0, 85),
    ("nvprof-db", "pftrace", 1.0, 85),
    ("nsys-db", "json", 1.4, None),
    ("nvprof-trace", "pftrace", 2.0, 100),
    ("nvprof-trace-csv", "pftrace", 2.0, 100),
)

# F, the unit of time: Python iterating over as many database rows as there are events, and doing nothing with them.
FLOOR = """
import sqlite3, sys
database = sqlite3.connect(sys.argv[1])
for table in "NVTX_EVENTS", *(f"CUPTI_ACTIVITY_KIND_{kind}" for kind in ("KERNEL", "MEMCPY", "RUNTIME")):
    for _ in database.execute(f"select * from {table}"):
        pass
"""


class Cost(NamedTuple):
    cpu_seconds: float
    megabytes: float


class Result(NamedTuple):
    text: str
    is_on_target: bool


def cost(command: list[str | Path], status: int = 0, repeats: int = 3) -> Cost:
    """The least CPU time of several runs, and the memory of that run."""
    costs = []
    for _ in range(repeats):
        with subprocess.Popen(command, stderr=subprocess.DEVNULL if status else None) as process:
            _, wait_status, usage = os.wait4(process.pid, 0)
        if os.waitstatus_to_exitcode(wait_status) != status:
            sys.exit(f"{command} did not exit with {status}")
        peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        costs.append(Cost(usage.ru_utime + usage.ru_stime, peak_bytes / MEGABYTE))
    return min(costs)


def throughput(folder: Path, events: int) -> Iterator[Result]:
    for kind in {case[0] for case in CASES}:
        generate = [sys.executable, HERE / "workload.py", kind, str(events), folder / kind]
        subprocess.run(generate, check=True, capture_output=True)
    for kind, suffix, most_floors, most_bytes in CASES:
        path, output = folder / kind, folder / f"output.{suffix}"
        floor = cost([sys.executable, "-c", FLOOR, folder / "nsys-db"]).cpu_seconds
        seconds, megabytes = cost([*COMMAND, path, "-o", output])
        size = output.stat().st_size / events
        yield Result(
            f"{kind} to {suffix}: {seconds:.2f} s, {seconds / floor:.2f} F, {megabytes:.0f} MB, {size:.0f} bytes/event",
            seconds <= most_floors * floor
            and megabytes <= (160 if events <= 1_000_000 else 1000)
            and size <= (most_bytes or size),
        )
        output.unlink()


def startup(folder: Path, _: int) -> Iterator[Result]:
    """In wall time, because numpy's idle threads spin and would flatter a ratio of CPU times."""
    numpy_seconds, seconds = (
        min(timeit.repeat(partial(subprocess.check_call, command), number=1, repeat=15))
        for command in ([sys.executable, "-c", "import numpy"], [*COMMAND, SUMMARY, "-o", folder / "output.pftrace"])
    )
    ratio = seconds / numpy_seconds
    yield Result(f"a summary: {seconds:.2f} s, {ratio:.2f} times importing numpy", ratio <= 2.5)


def long_logs(folder: Path, _: int) -> Iterator[Result]:
    line = "2026-01-05 10:00:00,000 INFO trainer: shard 17 loss=0.4312 lr=0.0003 queue depth 12\n"
    costs = {}
    for size in (50, 200):
        with (folder / "input").open("w", encoding="utf-8") as file:
            file.writelines(line * (MEGABYTE // len(line)) for _ in range(size))
            file.write(SUMMARY.read_text(encoding="utf-8"))
        seconds, megabytes = costs[size] = cost([*COMMAND, folder / "input", "-o", folder / "output.json"], repeats=1)
        is_linear = seconds / size <= 1.5 * costs[50].cpu_seconds / 50
        yield Result(
            f"a table after {size} MB of log: {seconds:.1f} s, {megabytes:.0f} MB", is_linear and megabytes < 200
        )


def refusals(folder: Path, _: int) -> Iterator[Result]:
    spaces = cache(lambda length: gzip.compress(b" " * length))
    indents = (spaces(10_000) * (depth // 5000) + spaces(2 * (depth % 5000)) for depth in count())
    row = gzip.compress(b"level  1  1.00s  100%\n")
    inputs = {
        "10 GB of lines in gzip": repeat(gzip.compress(b"a line of text\n" * (10 * MEGABYTE // 15)), 1024),
        "a line of 1 GB": repeat(b"a" * MEGABYTE, 1024),
        "a table nested 100,000 deep, in gzip": chain(
            [gzip.compress(b"Section ncalls time %tot\n")], (indent + row for indent in islice(indents, 100_000))
        ),
    }
    for name, pieces in inputs.items():
        with (folder / "input").open("wb") as file:
            file.writelines(pieces)
        seconds, megabytes = cost([*COMMAND, folder / "input", "-o", folder / "output.json"], status=1, repeats=1)
        yield Result(f"refusing {name}: {seconds:.1f} s, {megabytes:.0f} MB", seconds <= 20 and megabytes <= 1000)


def main() -> None:
    parts = {part.__name__: part for part in (throughput, startup, long_logs, refusals)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--only", choices=parts, action="append")
    arguments = parser.parse_args()
    misses = 0
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.only or parts:
            for result in parts[name](Path(folder), arguments.events):
                print(result.text + ("" if result.is_on_target else "  MISSED"), flush=True)
                misses += not result.is_on_target
    sys.exit(bool(misses))


if __name__ == "__main__":
    main()
