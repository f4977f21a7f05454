"""Events grouped by a field, and rows chosen by their stacks, from a generated `.twl`, as whole processes.

It needs the `duckdb` module, which groups the same Parquet file as a peer.
"""

import subprocess
import sys
import zipfile
from pathlib import Path

from harness import TRACEWELL, example, median, report

FRAME = "step_17_of"
IN_DUCKDB = """
import duckdb, sys
query = "select fields ->> 'Status', count(*) from read_parquet(?) group by 1"
duckdb.execute(query, [sys.argv[1]]).fetchall()
"""


def run(scratch: Path) -> None:
    trace = scratch / "events.twl"
    for rows, target_s in [(500_000, 0.3), (5_000_000, None)]:
        subprocess.run([example("events"), trace, str(rows)], check=True)
        usage = median([TRACEWELL, "events", trace, "--by", "Status"], 5)
        report(f"{rows:,} events by a field", usage.wall_s, "s", at_most=target_s)
        report("peak memory", usage.peak_mb, "MB")
        usage = median([TRACEWELL, "events", trace, "--by", "Status,Verb", "--measure", "sum(Bytes)"], 5)
        report("by two fields, with the sum of a third", usage.wall_s, "s")
        with zipfile.ZipFile(trace) as archive:
            table = archive.extract("events.parquet", scratch)
        report("by a field in DuckDB", median([sys.executable, "-c", IN_DUCKDB, table], 3).wall_s, "s")

        where = ["--where", f"stack contains {FRAME}", "--measure", "count"]
        condition = median([TRACEWELL, "report", "events", trace, *where], 5)
        query = f"select count(*) from events where stack_has(stack, '{FRAME}')"
        function = median([TRACEWELL, "sql", query, trace], 5)
        report("--where 'stack contains'", condition.wall_s, "s")
        report("stack_has, against that", function.wall_s / condition.wall_s, "times", at_most=2)
