"""`--format parquet` and `--format arrow`, as DuckDB, pandas and polars read them, against JSON."""

import json
import os
import pty
import re
import subprocess
from pathlib import Path

import duckdb
import pandas
import polars
import pyarrow as pa
import pyarrow.parquet
import pytest
from support import EVERY_TABLE, as_json, attempt, run, small_set, with_events, write

import tracewell


def plain(table):
    whole = (
        field.with_type(pa.int64()) if pa.types.is_duration(field.type) else field for field in table.schema
    )
    return table.cast(pa.schema(whole)).to_pylist()


def as_in_json(value, field):
    kind = (field.metadata or {}).get(b"kind")
    if isinstance(value, bytes):
        return value.hex()
    if kind == b"address" and value is not None:
        return hex(value)
    if kind in (b"json", b"stack") and isinstance(value, str):
        try:
            return json.loads(value)
        except ValueError:
            return value
    return value


def check(*arguments):
    """Returns the Arrow table."""
    expected = as_json(*arguments)
    for name in ["parquet", "arrow"]:
        Path(f"rows.{name}").unlink(missing_ok=True)
        Path(f"rows.{name}").write_bytes(run(*arguments, "--format", name))
    arrow = pa.ipc.open_file(Path("rows.arrow").read_bytes()).read_all()
    arrow.validate(full=True)
    parquet = pyarrow.parquet.read_table("rows.parquet")
    assert [field.metadata for field in parquet.schema] == [field.metadata for field in arrow.schema]
    table = tracewell.Table(arrow)
    readings = {
        "pyarrow, Arrow": arrow,
        "pyarrow, Parquet": parquet,
        "DuckDB, Parquet": duckdb.sql("from 'rows.parquet'").to_arrow_table(),
        "DuckDB, Table": duckdb.from_arrow(table).to_arrow_table().drop_columns(durations(arrow)),
        "pandas, Parquet": pa.table(pandas.read_parquet("rows.parquet", dtype_backend="pyarrow")),
        "pandas, Table": pa.table(table.to_pandas()),
        "polars, Parquet": polars.read_parquet("rows.parquet").to_arrow(),
        "polars, Arrow": polars.read_ipc(Path("rows.arrow").read_bytes()).to_arrow(),
        "polars, Table": table.to_polars().to_arrow(),
        "polars, capsule": polars.DataFrame(table).to_arrow(),
    }
    fields = {field.name: field for field in arrow.schema}
    for reader, reading in readings.items():
        found = [
            {name: as_in_json(cell, fields[name]) for name, cell in row.items()} for row in plain(reading)
        ]
        left_out = durations(arrow) if reader == "DuckDB, Table" else []
        wanted = [{name: cell for name, cell in row.items() if name not in left_out} for row in expected]
        assert found == wanted, f"{reader}: {arguments}"
    return arrow


def durations(table):
    """DuckDB makes intervals of Arrow's, which have only microseconds."""
    return [field.name for field in table.schema if pa.types.is_duration(field.type)]


def test_every_view(windows_trace):
    listed = run("report", "--help").decode().split("Views:")[1]
    views, with_rows = re.findall(r"(?m)^  (\w+)  ", listed), set()
    requests = Path(os.environ["TRACEWELL_CORPUS"]) / "etl/microsoft-Tx/HTTP_Server.etl"
    for trace in [EVERY_TABLE, windows_trace, requests]:
        counts = {view["name"]: view["rows"] for view in as_json("info", trace)["views"]}
        for view in views if trace == EVERY_TABLE else filter(counts.get, views):
            if check("report", view, trace, "--rows", "--top", "300", "--no-symbols").num_rows:
                with_rows.add(view)
    # These traces leave the others empty.
    assert len(with_rows) >= 40


def test_every_command(windows_trace):
    before, after = write("a.folded", "main;f 3\nmain;g 1.5\n"), write("b.folded", "main;f 9\n")
    folder = small_set()
    for arguments in [
        ["report", "cpu_sampled", windows_trace, "--by", "process,stack", "--depth", "3"],
        ["report", "samples", windows_trace, "--where", "pid = 4", "--sort", "-time_ns"],
        ["events", windows_trace, "--top", "500"],
        [
            "sql",
            "select process, stack, min(time_ns), avg(cpu) from samples group by 1, 2 limit 99",
            windows_trace,
        ],
        ["stacks", before, "--view", "tree"],
        ["stacks", windows_trace, "--top", "50"],
        ["diff", before, after],
        ["explain", windows_trace],
        ["timeline", windows_trace, "--steps", "9"],
        ["symbols", windows_trace, "--no-symbols"],
        ["size", "runs"],
        ["fleet", "trend", folder],
        ["fleet", "diff", folder, "--base", "build = 1", "--test", "build = 2"],
    ]:
        assert check(*arguments).num_rows > 0, arguments
    assert check("report", "samples", windows_trace, "--where", "pid = 123456").num_rows == 0
    facts = dict(polars.read_parquet(run("info", before, "--format", "parquet")).rows())
    assert facts["views.samples.rows"] == "2"


def test_many_row_groups():
    query = """with recursive numbers(n) as (select 0 union all select n + 1 from numbers where n < 399999)
               select n, nullif(n % 3, 0) as rest from numbers"""
    trace = write("a.folded", "main 1\n")
    for name, read in [("a.parquet", polars.read_parquet), ("a.arrow", polars.read_ipc)]:
        run("sql", query, trace, "-o", name, "--top", "399001")
        rows = read(name)
        assert rows["n"].to_list() == list(range(399_001))
        assert rows["rest"].to_list() == [n % 3 or None for n in range(399_001)]
    assert pyarrow.parquet.read_metadata("a.parquet").num_row_groups > 2


def test_types_and_units(windows_trace):
    schema = check("report", "samples", windows_trace, "--top", "5").schema
    names = pa.dictionary(pa.int32(), pa.large_string())
    types = {"time_ns": pa.duration("ns"), "pid": pa.int64(), "idle": pa.bool_(), "weight": pa.float64()}
    assert {name: schema.field(name).type for name in types} == types
    assert schema.field("process").type == schema.field("stack").type == names
    assert schema.field("time_ns").metadata[b"unit"] == b"ns"
    stored = polars.read_parquet_schema("rows.parquet")
    assert (stored["time_ns"], stored["stack"]) == (polars.Duration("ns"), polars.List(polars.String))
    images = check("report", "images", windows_trace, "--top", "5").schema
    assert pa.uint64() in images.types
    assert b"bytes" in [field.metadata.get(b"unit") for field in images]


def test_an_events_field_gets_the_plainest_type_that_holds_all_its_values():
    columns = {
        "signed": ([-(2**63), 2**63 - 1], pa.int64()),
        "unsigned": ([2**63, 2**64 - 1], pa.uint64()),
        "real": ([1, 2.5], pa.float64()),
        "flag": ([True, False], pa.bool_()),
        "word": (["=1+1", "é\0\n"], pa.large_string()),
        "either": (["1", 1], pa.large_string()),
        "wide": ([-1, 2**64 - 1], pa.large_string()),
    }
    rows = [{name: values[row] for name, (values, _) in columns.items()} for row in range(2)]
    trace = with_events("a.json", [*rows, {}])
    table = check("events", trace, "--columns", ",".join([*columns, "real"]))
    assert table.schema.types == [kind for _, kind in columns.values()]
    assert table["unsigned"].to_pylist() == [2**63, 2**64 - 1, None]
    assert table["either"].to_pylist() == ['"1"', "1", None]


def test_a_dictionary_holds_only_what_the_rows_use(windows_trace):
    assert b"PerfView" in run("report", "samples", windows_trace, "--format", "arrow")
    assert b"PerfView" not in run("report", "samples", windows_trace, "--format", "arrow", "--process", "4")


@pytest.mark.parametrize("ending", ["parquet", "arrow", "csv", "json"])
def test_a_file_replaces_only_an_earlier_one(ending):
    trace, name = write("a.folded", "main;f 3\n"), f"out.{ending}"
    for command in [["report", "samples"], ["sql", "select 1"], ["stacks"], ["diff", trace], ["timeline"]]:
        Path(name).unlink(missing_ok=True)
        for _ in range(2):
            assert run(*command, trace, "-o", name) == b""
        assert Path(name).read_bytes() == run(*command, trace, "--format", ending)
        refused = attempt(*command, trace, "-o", trace, "--format", ending)
        assert b"is also an input" in refused.stderr

    run("report", "samples", trace, "-o", name, "--force")
    # What the user made of our table is the user's.
    if ending == "parquet":
        pyarrow.parquet.write_table(pyarrow.parquet.read_table(name), name)
    elif ending == "arrow":
        table = pa.ipc.open_file(Path(name).read_bytes()).read_all()
        with pa.ipc.new_file(name, table.schema) as writer:
            writer.write_table(table)
    else:
        write(name, "precious\n")
    theirs = Path(name).read_bytes()
    refused = attempt("report", "samples", trace, "-o", name)
    assert refused.returncode == 1 and b"--force" in refused.stderr
    assert attempt("sql", "select absent", trace, "-o", name, "--force").returncode == 2
    assert Path(name).read_bytes() == theirs


def test_a_name_must_say_what_to_write():
    refused = attempt("report", "samples", write("a.folded", "main 1\n"), "-o", "out.txt")
    assert refused.returncode == 2 and b"does not say what to write" in refused.stderr


@pytest.mark.parametrize("name", ["parquet", "arrow"])
def test_a_terminal_is_refused_before_anything_is_read(name):
    ours, theirs = pty.openpty()
    commands = (
        "report samples, events, sql 1, stacks, diff a, explain, chain, timeline, info, heap, symbols, size"
    )
    for command in [*commands.split(", "), "fleet trend", "fleet import -o set"]:
        arguments = [tracewell.program(), *command.split(), "missing", "--format", name]
        refused = subprocess.run(arguments, stdout=theirs, stderr=subprocess.PIPE)
        assert b"standard output is a terminal" in refused.stderr, command
    os.close(ours)
    os.close(theirs)
