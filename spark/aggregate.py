"""Imports traces on a Spark cluster, and sums their stacks into a set that `stacks` and `view` open.

    spark-submit aggregate.py /shared/traces --set /shared/set -o /shared/sums --by build

Every executor needs the tracewell program, and the same paths: a network file system or a mounted bucket.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from pyspark.sql import SparkSession

LABELS = ("host", "build", "date")
MARKER = "tracewell-set.json"
FILES_IN_A_CALL = 100
TABLES = ("traces", "stacks")
# Lists the files of a set of sums that this job wrote. It deletes no others.
RECEIPT = "tracewell-sums.json"
# Stated, since files of different releases have different columns.
TRACES_SCHEMA = """trace long, host string, build string, date string, event string, unit string,
                   lost_events long, content string"""


def import_files(program: str, folder: Path, files: Iterable[str]) -> Iterator[dict[str, str]]:
    """Runs on an executor. Yields the outcome for each file."""
    rest = iter(files)
    while batch := list(islice(rest, FILES_IN_A_CALL)):
        command = [program, "fleet", "import", "-o", str(folder), "--format", "json", "--", *batch]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if not done.stdout:
            raise RuntimeError(f"{program} failed: {done.stderr}")
        yield from json.loads(done.stdout)


def find_files(paths: list[Path], sets: list[Path]) -> list[str]:
    found = (file for path in paths for file in (path.rglob("[!.]*") if path.is_dir() else [path]))
    outside = (file for file in found if not any(map(file.resolve().is_relative_to, sets)))
    return sorted({str(file.absolute()) for file in outside if not file.is_dir()})


def files_under(folder: Path) -> list[Path]:
    """Links count as files, and are not followed."""
    return [path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir()]


def earlier_sums(output: Path) -> list[Path]:
    """The files that an earlier run left in `output`. Exits if it holds any other."""
    receipt = output / RECEIPT
    listed = {RECEIPT, *json.loads(receipt.read_text())} if receipt.is_file() else set()
    present = files_under(output) if output.is_dir() else [output] if output.exists() else []
    for file in present:
        if file.relative_to(output).as_posix() not in listed:
            sys.exit(f"{file} is not part of an earlier sum. Give -o a new or an empty folder")
    return present


def replace_sums(output: Path, written: Path) -> None:
    """Moves the files under `written` into `output`, in place of the earlier sums."""
    old = [file for file in earlier_sums(output) if file != output / RECEIPT]
    new = [file.relative_to(written) for file in files_under(written)]
    # The receipt comes first and the marker last, so a half-moved result does not open and can be replaced.
    output.mkdir(exist_ok=True)
    names = [file.relative_to(output) for file in old] + new
    (output / RECEIPT).write_text(json.dumps([name.as_posix() for name in names]))
    for file in sorted(old, key=lambda file: file.name != MARKER):
        file.unlink()
    for name in sorted(new, key=lambda name: name.name == MARKER):
        (output / name).parent.mkdir(exist_ok=True)
        shutil.move(written / name, output / name)
    (output / RECEIPT).write_text(json.dumps([name.as_posix() for name in new]))


def aggregate(spark: SparkSession, folder: Path, output: Path, by: list[str]) -> None:
    """Each group of traces becomes one trace of the result, in an empty folder. Stacks join by their ids."""
    for table in TABLES:
        reader = spark.read.options(recursiveFileLookup=True, pathGlobFilter="*.parquet")
        if table == "traces":
            reader = reader.schema(TRACES_SCHEMA)
        reader.parquet(f"file://{folder / table}").createOrReplaceTempView(table)
    keys = ", ".join(by)
    # Two executors that import at once may each add a copy of one trace.
    spark.sql(f"""
        select *, xxhash64(to_json(struct(unit, {keys}))) as grp from traces
        where content is null or trace in (select min(trace) from traces group by content)
    """).createTempView("members")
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
    for table, query in queries.items():
        rows = spark.sql(query).repartition("trace").sortWithinPartitions("trace")
        rows.write.parquet(f"file://{output / table}", compression="zstd")
    shutil.copyfile(folder / MARKER, output / MARKER)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="traces, or folders of them")
    parser.add_argument("--set", type=Path, required=True, help="the set that the traces are imported into")
    parser.add_argument("-o", "--output", type=Path, required=True, help="a new folder, or an earlier sum")
    parser.add_argument("--by", nargs="+", choices=LABELS, default=["build"], help="the labels to sum by")
    parser.add_argument("--tracewell", default="tracewell", help="the program, as the executors find it")
    options = parser.parse_args()
    folder, output = options.set.resolve(), options.output.resolve()
    for path in [folder, *(path.resolve() for path in options.paths)]:
        if path.is_relative_to(output):
            parser.error(f"-o would hold {path}, which is an input")
    if output.is_relative_to(folder):
        parser.error("-o would lie in the set that the sums come from")
    earlier_sums(output)

    spark = SparkSession.builder.appName("tracewell").getOrCreate()
    files = find_files(options.paths, [folder, output])
    tasks = max(spark.sparkContext.defaultParallelism, len(files) // FILES_IN_A_CALL)
    importing = partial(import_files, options.tracewell, folder)
    results = spark.sparkContext.parallelize(files, tasks).mapPartitions(importing)
    left_out = results.filter(lambda outcome: outcome["problem"] is not None).collect()
    for outcome in left_out:
        print(f"warning: {outcome['file']}: {outcome['problem']}", file=sys.stderr)
    if sum(outcome["status"] == "failed" for outcome in left_out) == len(files):
        sys.exit("no trace could be imported")
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".tracewell-", dir=output.parent) as written:
        aggregate(spark, folder, Path(written), list(dict.fromkeys(options.by)))
        replace_sums(output, Path(written))
    print(f"{len(files) - len(left_out)} traces are summed in {output}")


if __name__ == "__main__":
    main()
