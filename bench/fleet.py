"""Imports and aggregates 100 and 1,000 traces. Each is a generated ETL of 4 MB, from one of ten programs.

Needs 5 GB of scratch space.
"""

import shutil
from pathlib import Path

from harness import TRACEWELL, example, measure, report

PROGRAMS = 10


def generate(traces: Path, count: int) -> None:
    """Each is a run of its own, because a set takes copies of a trace only once."""
    for number in range(count):
        build = traces / f"build={number % 2}"
        build.mkdir(parents=True, exist_ok=True)
        stack_nodes = 30_000 + 100 * (number // 2 % PROGRAMS)
        measure([example("generate"), build / f"{number}.etl", "4", str(stack_nodes), f"run={number}"])


def run(scratch: Path) -> None:
    for count in (100, 1000):
        traces, folder = scratch / f"traces{count}", scratch / f"set{count}"
        generate(traces, count)
        commands: dict[str, list[str | Path]] = {
            "import": ["fleet", "import", traces, "-o", folder, "--no-symbols"],
            "stacks": ["stacks", folder],
            "diff": ["fleet", "diff", folder, "--base", "build = 0", "--test", "build = 1"],
        }
        for name, arguments in commands.items():
            usage = measure([TRACEWELL, *arguments])
            report(f"{count:,} traces, {name}: CPU time", usage.cpu_s, "s")
            report(f"{count:,} traces, {name}: peak memory", usage.peak_mb, "MB", at_most=200)
        stored = sum(file.stat().st_size for file in folder.rglob("*.parquet"))
        report("stored for each trace", stored / count / 1e3, "kB")
        shutil.rmtree(traces)
