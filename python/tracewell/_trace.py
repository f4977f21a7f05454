"""An open trace or set. Each question is one run of the program."""

import dataclasses
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias, Unpack

import pyarrow as pa

from ._drawing import Drawing, FlameGraph
from ._options import (
    FilePath,
    OrderOptions,
    Paths,
    ReadingOptions,
    RowOptions,
    Selection,
    StackOptions,
    StackViewOptions,
    Texts,
    flags,
)
from ._program import Answer, RequestError, ask, warn
from ._table import Table

SharedView: TypeAlias = Literal["by-name", "tree", "callers", "callees", "caller-callee", "module"]


@dataclass(frozen=True)
class Finding:
    """One cause of slowness, or a note on what the trace cannot show."""

    kind: str
    severity: Literal["problem", "note"]
    title: str
    evidence: str
    command: str
    cost_ns: int | None
    percent: float | None
    next_step: str


def _absolute(paths: Paths) -> tuple[Path, ...]:
    """A notebook may change its folder between two questions."""
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    return tuple(Path(path).expanduser().absolute() for path in listed)


@dataclass(frozen=True)
class Trace:
    """Made by `tracewell.open`. Keyword arguments are the options of the command that each method names."""

    files: tuple[Path, ...]
    options: ReadingOptions
    notes: tuple[str, ...] = ()
    """What the program said as it opened the trace. No later answer warns of these again."""

    def select(self, **selection: Unpack[Selection]) -> "Trace":
        """Only some processes, or a stretch of time. Each replaces an earlier choice, and `None` lifts it."""
        return dataclasses.replace(self, options={**self.options, **selection})

    def _ask(self, command: str, options: Mapping[str, object], operands: Sequence[str | Path]) -> Answer:
        arguments = [*command.split(), *flags({**self.options, **options}), "--", *map(str, operands)]
        answer = ask(arguments)
        warn(note for note in answer.notes if note not in self.notes)
        return answer

    def _table(self, command: str, options: Mapping[str, object], operands: Sequence[str | Path]) -> Table:
        answer = self._ask(command, {**options, "format": "arrow"}, operands)
        return Table(pa.ipc.open_file(pa.py_buffer(answer.output)).read_all(), answer.notes)

    def info(self) -> dict[str, Any]:
        """`info`: what it holds, what was lost, and which views are empty and why."""
        facts: dict[str, Any] = json.loads(self._ask("info", {"format": "json"}, self.files).output[:])
        return facts

    def table(self, view: str, **options: Unpack[RowOptions]) -> Table:
        """`report`: a view as rows, or grouped and summed."""
        return self._table("report", options, [view, *self.files])

    def events(
        self,
        *,
        provider: str | None = None,
        name: str | None = None,
        text: str | None = None,
        **options: Unpack[RowOptions],
    ) -> Table:
        """`events`: records of every kind in time order. `columns` may name their own fields."""
        return self._table(
            "events", {"provider": provider, "name": name, "text": text, **options}, self.files
        )

    def sql(self, query: str) -> Table:
        """`sql`: a query over the views, in SQLite's dialect."""
        return self._table("sql", {}, [query, *self.files])

    def stacks(
        self, view: SharedView | Literal["line"] = "by-name", **options: Unpack[StackViewOptions]
    ) -> Table:
        """`stacks`: where the cost is, by function or by call path."""
        return self._table("stacks", {"view": view, **options}, self.files)

    def diff(
        self,
        test: Paths,
        view: SharedView | Literal["overweight"] = "by-name",
        *,
        keep_ids: bool = False,
        **options: Unpack[StackViewOptions],
    ) -> Table:
        """`diff`: what changed from this trace to `test`, which may be several runs and is read alike."""
        chosen = {"view": view, "keep_ids": keep_ids, "test": _absolute(test), **options}
        return self._table("diff", chosen, self._only_file())

    def findings(self) -> list[Finding]:
        """`explain`: the causes of slowness, the dearest first."""
        names = [field.name for field in dataclasses.fields(Finding)]
        rows = self._table("explain", {}, self.files).to_dicts()
        return [Finding(**{name: row[name] for name in names}) for row in rows]

    def flame_graph(self, *, command_lines: bool = False, **options: Unpack[StackOptions]) -> FlameGraph:
        """`stacks --format svg`. Programs' arguments are left out unless `command_lines` is set."""
        answer = self._ask("stacks", {"command_lines": command_lines, **options, "format": "svg"}, self.files)
        return FlameGraph(answer.output[:].decode(), answer.notes)

    def timeline(
        self,
        source: str | None = None,
        *,
        by: str | None = None,
        where: Texts = (),
        series: int | None = None,
    ) -> Drawing:
        """`timeline --svg`: a view's graph over time; by default, CPU use by process."""
        options = {"source": source, "by": by, "where": where, "series": series, "svg": True}
        answer = self._ask("timeline", options, self.files)
        return Drawing(answer.output[:].decode(), answer.notes)

    def timeline_table(
        self,
        source: str | None = None,
        *,
        by: str | None = None,
        where: Texts = (),
        series: int | None = None,
        steps: int | None = None,
    ) -> Table:
        """`timeline`: that graph's values, for a plot of your own."""
        options = {"source": source, "by": by, "where": where, "series": series, "steps": steps}
        return self._table("timeline", options, self.files)

    def _of_set(self, command: str, options: Mapping[str, object]) -> Table:
        if any(flags(self.options)):
            raise RequestError(
                "this compares whole traces, as they were imported; open the set with no options"
            )
        return self._table(f"fleet {command}", options, self._only_file())

    def _only_file(self) -> tuple[Path, ...]:
        if len(self.files) > 1:
            raise RequestError(
                "this takes one file or set; `tracewell convert` merges several files into one"
            )
        return self.files

    def trend(
        self,
        focus: str | None = None,
        *,
        by: str | None = None,
        where: Texts = (),
        **order: Unpack[OrderOptions],
    ) -> Table:
        """`fleet trend`: in a set, a function's cost across builds, hosts or days."""
        return self._of_set("trend", {"focus": focus, "by": by, "where": where, **order})

    def outliers(self, *, where: Texts = (), **order: Unpack[OrderOptions]) -> Table:
        """`fleet outliers`: in a set, the traces in which a function costs far more or less than usual."""
        return self._of_set("outliers", {"where": where, **order})

    def changes(
        self, base: Texts, test: Texts, *, all: bool = False, where: Texts = (), **order: Unpack[OrderOptions]
    ) -> Table:
        """`fleet diff`: in a set, what changed between the traces that two conditions choose."""
        options = {"base": base, "test": test, "all": all, "where": where, **order}
        return self._of_set("diff", options)


def open(*files: FilePath, **options: Unpack[ReadingOptions]) -> Trace:
    """Opens a trace of any format, several as one trace, or the folder of a set."""
    trace = Trace(_absolute(files), options)
    # It is read now, so that a bad file fails here and a large one is cached.
    return dataclasses.replace(trace, notes=trace.sql("select 1").notes)
