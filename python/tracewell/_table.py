"""Rows, as Arrow."""

from __future__ import annotations

import html
import json
from typing import TYPE_CHECKING, Any

import pyarrow as pa

if TYPE_CHECKING:
    import pandas
    import polars

SHOWN_ROWS = 20
SHOWN_CHARACTERS = 120


def _is_stack(field: pa.Field[Any]) -> bool:
    return pa.types.is_dictionary(field.type) and (field.metadata or {}).get(b"kind") == b"stack"


def _cell(tag: str, value: object) -> str:
    text = "" if value is None else str(value)
    if len(text) > SHOWN_CHARACTERS:
        text = f"{text[: SHOWN_CHARACTERS // 2]}…{text[-SHOWN_CHARACTERS // 2 :]}"
    return f"<{tag}>{html.escape(text)}</{tag}>"


class Table:
    """An answer's rows. Whatever takes Arrow's PyCapsule interface takes it, as polars and DuckDB do."""

    def __init__(self, rows: pa.Table, notes: tuple[str, ...] = ()) -> None:
        self._rows = rows
        self.notes = notes
        """What the program said beside the answer."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        rows: Any = self._rows
        return rows.__arrow_c_stream__(requested_schema)

    def __len__(self) -> int:
        return self._rows.num_rows

    @property
    def schema(self) -> pa.Schema:
        """The columns. Each one's metadata may have a `unit`, a `kind` and a `description`."""
        return self._rows.schema

    def to_arrow(self) -> pa.Table:
        return self._rows

    def to_pandas(self) -> pandas.DataFrame:
        """Whole numbers and booleans get pandas' types that hold nulls, so that none becomes a float."""
        import pandas

        nullable = {
            pa.int64(): pandas.Int64Dtype(),
            pa.uint64(): pandas.UInt64Dtype(),
            pa.bool_(): pandas.BooleanDtype(),
        }
        return self._rows.to_pandas(types_mapper=nullable.get)

    def to_polars(self) -> polars.DataFrame:
        """The same as `polars.DataFrame(table)`, which reads a stack's text again for each of its rows."""
        import polars

        def series(field: pa.Field[Any]) -> polars.Series:
            column = self._rows[field.name]
            if not _is_stack(field) or column.num_chunks == 0:
                # A `Series` would copy the chunks into one.
                return polars.DataFrame(Table(self._rows.select([field.name]))).to_series()
            chunks: list[Any] = column.chunks
            stacks = polars.Series(field.name, chunks[0].dictionary).cast(polars.Categorical)
            return stacks.gather(polars.Series(pa.chunked_array([chunk.indices for chunk in chunks])))

        return polars.DataFrame([series(field) for field in self.schema])

    def with_lists(self, column: str = "stack") -> Table:
        """With a column of stacks as lists of names, in place of their JSON. That takes far more memory."""
        names = pa.large_list(pa.large_string())
        stacks: Any = self._rows[column].dictionary_encode().combine_chunks()
        used = stacks.indices.dictionary_encode()
        texts = stacks.dictionary.take(used.dictionary).to_pylist()
        lists = pa.array([json.loads(text) for text in texts], names)
        position = self.schema.get_field_index(column)
        field = self.schema.field(position).with_type(names)
        return Table(self._rows.set_column(position, field, lists.take(used.indices)), self.notes)

    def to_dicts(self) -> list[dict[str, Any]]:
        """Plain values. Times are whole nanoseconds, which `timedelta` cannot hold, and stacks are lists."""
        table = self
        for field in filter(_is_stack, self.schema):
            table = table.with_lists(field.name)
        plain = (
            field.with_type(pa.int64()) if pa.types.is_duration(field.type) else field
            for field in table.schema
        )
        return table._rows.cast(pa.schema(plain)).to_pylist()

    def __repr__(self) -> str:
        return f"<tracewell.Table of {len(self):,} rows: {', '.join(self.schema.names)}>"

    def _repr_html_(self) -> str:
        shown = Table(self._rows.slice(0, SHOWN_ROWS)).to_dicts()
        lines = [
            "".join(_cell("th", name) for name in self.schema.names),
            *("".join(_cell("td", value) for value in row.values()) for row in shown),
        ]
        body = "".join(f"<tr>{line}</tr>" for line in lines)
        count = f"The first {len(shown)} of {len(self):,} rows" if len(self) > len(shown) else ""
        # These classes keep a notebook from taking `$` in a name for the start of a formula.
        return f'<table class="tex2jax_ignore mathjax_ignore">{body}</table>{count}'
