"""The program's options, as keyword arguments. `tracewell help COMMAND` says what each means."""

import datetime
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, TypeAlias, TypedDict

FilePath: TypeAlias = str | os.PathLike[str]
Texts: TypeAlias = str | Sequence[str]
Paths: TypeAlias = FilePath | Sequence[FilePath]
Tasks: TypeAlias = str | int | Sequence[str | int]
# Seconds, a length of time, or text such as "250ms" or a mark's.
Moment: TypeAlias = float | datetime.timedelta | str

# `from` is a word of Python's own.
RENAMED = {"start": "from", "end": "to"}


class Selection(TypedDict, total=False):
    """Which part of a trace."""

    process: Tasks | None
    start: Moment | None
    end: Moment | None


class ReadingOptions(Selection, total=False):
    """How a trace is read."""

    no_symbols: bool
    symbol_path: Paths
    microsoft_symbols: bool
    debuginfod: bool
    symbol_timeout: Moment
    manifest: Paths
    tmf: Paths
    regions: Paths
    all_records: bool
    time_zone: str
    encoding: str
    date_order: Literal["mdy", "dmy", "ymd"]


class OrderOptions(TypedDict, total=False):
    """Which rows come first, and how many."""

    sort: str
    top: int


class RowOptions(OrderOptions, total=False):
    """Which rows of a view, and how they are grouped."""

    where: Texts
    by: Texts
    measure: Texts
    depth: int
    rows: bool
    columns: Texts


class StackOptions(TypedDict, total=False):
    """Which stacks, and how their frames are grouped and folded."""

    source: str
    weight: str
    event: str
    thread: Tasks
    interpreter: bool
    where: Texts
    priority: Texts
    focus: str
    whole_name: bool
    group: Texts
    grouping: Texts
    fold: Texts
    fold_percent: float
    include: Texts
    exclude: Texts
    within: Texts
    drill_into: str
    drill_into_exclusive: str
    regroup: str
    flatten: bool
    stack_tags: Paths


class StackViewOptions(StackOptions, OrderOptions, total=False):
    """Those, and which of a stack view's rows and columns."""

    columns: Texts
    find: str


def _text(value: object) -> str:
    if isinstance(value, datetime.timedelta):
        # pandas' own kind has nanoseconds too.
        whole_us = (value.days * 86_400 + value.seconds) * 1_000_000 + value.microseconds
        return f"{whole_us * 1000 + getattr(value, 'nanoseconds', 0)}ns"
    if isinstance(value, float):
        return f"{value:.9f}"
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def flags(options: Mapping[str, object]) -> Iterator[str]:
    """A value is joined to its option, so that none is taken for an option itself."""
    for name, given in options.items():
        flag = "--" + RENAMED.get(name, name).replace("_", "-")
        values = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
        for value in values:
            if value is True:
                yield flag
            elif value is not None and value is not False:
                yield f"{flag}={_text(value)}"
