"""Imports traces on a Spark cluster, and sums their stacks into a set that `stacks` and `view` open.

    spark-submit aggregate.py /shared/traces --set /shared/set -o /shared/sums --by build

Every executor needs the tracewell program, and the same paths: a network file system or a mounted bucket.
"""

import argparse
import json
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from pyspark.sql import SparkSession

LABELS = ("host", "build", "date")
MARKER = "tracewell-set.json"
FILES_IN_A_CALL = 100


def import_files(program: str, folder: Path, files: Iterable[str]) -> Iterator[tuple[str, str | None]]:
    """Runs on an executor. Yields each file with its problem, if it has one."""
    rest = iter(files)
    while batch := list(islice(rest, FILES_IN_A_CALL)):
        command = [program, "fleet", "import", "-o", str(folder), "--format", "json", "--", *batch]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if not done.stdout:
            raise RuntimeError(f"{program} failed: {done.stderr}")
        yield from ((row["file"], row["problem"]) for row in json.loads(done.stdout))


def find_files(paths: list[Path]) -> list[str]:
    found = (file for path in paths for file in (path.rglob("[!.]*") if path.is_dir() else [path]))
    return sorted({str(file.absolute()) for file in found if not file.is_dir()})


def aggregate(spark: SparkSession, folder: Path, output: Path, by: list[str]) -> None:
    """Each group of traces becomes one trace of the result. Stacks join by their ids."""
    for table in ("traces", "stacks"):
        reader = spark.read.options(recursiveFileLookup=True, pathGlobFilter="*.parquet")
        reader.parquet(f"file://{folder / table}").createOrReplaceTempView(table)
    keys = ", ".join(by)
    spark.sql(f"select *, xxhash64(to_json(struct(unit, {keys}))) as grp from traces").createTempView(
        "members"
    )
    labels = ", ".join(label if label in by else f"cast(null as string) as {label}" for label in LABELS)
    queries = {
        "stacks": """
            select grp as trace, stack, first(parent) as parent, first(frame) as frame,
                   sum(weight) as weight, sum(count) as count
            from stacks join members using (trace) group by grp, stack""",
        "traces": f"""
            select grp as trace, concat_ws(' ', {keys}, concat('(', count(*), ' traces)')) as name, {labels},
                   min(event) as event, unit, sum(lost_events) as lost_events
            from members group by grp, unit, {keys}""",
    }
    # Without its marker, a result that is half written does not open.
    (output / MARKER).unlink(missing_ok=True)
    for table, query in queries.items():
        rows = spark.sql(query).repartition("trace").sortWithinPartitions("trace")
        rows.write.parquet(f"file://{output / table}", mode="overwrite", compression="zstd")
    shutil.copyfile(folder / MARKER, output / MARKER)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="traces, or folders of them")
    parser.add_argument("--set", type=Path, required=True, help="the set that the traces are imported into")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the set of sums, which is replaced")
    parser.add_argument("--by", nargs="+", choices=LABELS, default=["build"], help="the labels to sum by")
    parser.add_argument("--tracewell", default="tracewell", help="the program, as the executors find it")
    options = parser.parse_args()
    folder, output = options.set.resolve(), options.output.resolve()
    if folder == output:
        parser.error("the sums would replace the set that they come from")

    spark = SparkSession.builder.appName("tracewell").getOrCreate()
    files = find_files(options.paths)
    tasks = max(spark.sparkContext.defaultParallelism, len(files) // FILES_IN_A_CALL)
    importing = partial(import_files, options.tracewell, folder)
    results = spark.sparkContext.parallelize(files, tasks).mapPartitions(importing)
    failures = results.filter(lambda result: result[1] is not None).collect()
    for file, problem in failures:
        print(f"warning: {file}: {problem}", file=sys.stderr)
    if len(failures) == len(files):
        sys.exit("no trace could be imported")
    aggregate(spark, folder, output, list(dict.fromkeys(options.by)))
    print(f"{len(files) - len(failures)} traces are summed in {output}")


if __name__ == "__main__":
    main()
