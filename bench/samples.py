"""Stacks and SQL on 5 and 50 million generated samples, beside DuckDB on the same Parquet files.

Needs the `duckdb` module. Tracewell is timed as a whole process, and DuckDB only while it runs its query.
"""

import subprocess
import sys
import zipfile
from pathlib import Path

from harness import TRACEWELL, example, measure, median, report

STACK_NODES = 300_000
SAMPLES_PER_SECOND = 16_000
RUNS = 5
FRAME = "function1234"
BY_STACK = "select stack, sum(weight) from samples group by 1"
BY_PROCESS = "select process, sum(weight), count(*) from samples group by 1"
BY_PROCESS_IN_DUCKDB = """
select processes.name, sum(weight), count(*)
from samples join threads on samples.thread = threads.id
join processes on threads.process = processes.id group by 1
"""
HOLDING = f"select sum(weight) from samples where stack_has(stack, '{FRAME}') and "
HOLDING_IN_DUCKDB = f"""
with recursive holding as (
    select stacks.id from stacks join frames on stacks.frame = frames.id
    join strings on frames.name = strings.id
    where contains(strings.text, '{FRAME}')
    union select stacks.id from stacks join holding on stacks.parent = holding.id
)
select sum(weight) from samples where stack in (from holding) and
"""


# In a process of its own, since a child's peak memory is never less than its parent's.
IN_DUCKDB = """
import duckdb, pathlib, statistics, sys, time
for table in pathlib.Path().glob("*.parquet"):
    duckdb.read_parquet(table.name).create_view(table.stem)
def cpu_seconds():
    start = time.process_time()
    duckdb.execute("create or replace temp table result as " + sys.argv[1])
    return time.process_time() - start
print(statistics.median(cpu_seconds() for _ in range(int(sys.argv[2]))))
"""


def run(scratch: Path) -> None:
    trace = scratch / "samples.twl"
    for samples in [5_000_000, 50_000_000]:
        measure([example("samples"), trace, str(samples), str(STACK_NODES)])
        with zipfile.ZipFile(trace) as archive:
            archive.extractall(scratch)
        duration_ns = samples * 10**9 // SAMPLES_PER_SECOND
        in_range = f"time_ns between {duration_ns * 13 // 100} and {duration_ns * 71 // 100}"
        jobs = {
            "stacks": (["stacks"], BY_STACK),
            "SQL by process": (["sql", BY_PROCESS], BY_PROCESS_IN_DUCKDB),
            "stack_has over a range": (["sql", HOLDING + in_range], HOLDING_IN_DUCKDB + in_range),
        }
        for name, (arguments, query) in jobs.items():
            ours = median([TRACEWELL, *arguments, trace], RUNS)
            theirs_s = float(
                subprocess.check_output([sys.executable, "-c", IN_DUCKDB, query, str(RUNS)], cwd=scratch)
            )
            what = f"{samples:,} samples, {name}"
            report(
                f"{what}: CPU time, against DuckDB's {theirs_s:.2f} s", ours.cpu_s, "s", at_most=3 * theirs_s
            )
            report(f"{what}: peak memory", ours.peak_mb, "MB", at_most=300)
        tree = measure([TRACEWELL, "stacks", trace, "--view", "tree"])
        report(
            f"{samples:,} samples, the call tree of each thread, in {tree.peak_mb:.0f} MB", tree.cpu_s, "s"
        )
