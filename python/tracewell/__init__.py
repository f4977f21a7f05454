"""Asks Tracewell about traces, from Python. The program works out every answer; tables come as Arrow."""

from ._drawing import Drawing, FlameGraph
from ._options import ReadingOptions, RowOptions, StackOptions, StackViewOptions
from ._program import RequestError, TracewellError, TracewellWarning, program
from ._table import Table
from ._trace import Finding, Trace, open

__all__ = [
    "Drawing",
    "Finding",
    "FlameGraph",
    "ReadingOptions",
    "RequestError",
    "RowOptions",
    "StackOptions",
    "StackViewOptions",
    "Table",
    "Trace",
    "TracewellError",
    "TracewellWarning",
    "open",
    "program",
]
