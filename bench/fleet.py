"""Imports and aggregates 100 and 1,000 traces. Each is a generated ETL of 4 MB, from one of ten programs."""

import os
from pathlib import Path

from harness import TRACEWELL, example, measure, report

PROGRAMS = 10


def run(scratch: Path) -> None:
    generator = example("generate")
    for program in range(PROGRAMS):
        measure([generator, scratch / f"{program}.etl", "4", str(30_000 + program)])
    for count in (100, 1000):
        traces, folder = scratch / f"traces{count}", scratch / f"set{count}"
        for number in range(count):
            (traces / f"build={number % 2}").mkdir(parents=True, exist_ok=True)
            os.link(scratch / f"{number // 2 % PROGRAMS}.etl", traces / f"build={number % 2}/{number}.etl")
        commands: dict[str, list[str | Path]] = {
            "import": ["fleet", "import", traces, "-o", folder, "--no-symbols"],
            "stacks": ["stacks", folder],
            "diff": ["fleet", "diff", folder, "--base", "build = 0", "--test", "build = 1"],
        }
        for name, arguments in commands.items():
            usage = measure([TRACEWELL, *arguments])
            report(f"{count:,} traces, {name}: CPU time", usage.cpu_s, "s")
            report(f"{count:,} traces, {name}: peak memory", usage.peak_mb, "MB", at_most=1000)
        stored = sum(file.stat().st_size for file in folder.rglob("*.parquet"))
        report("stored for each trace", stored / count / 1e3, "kB")
