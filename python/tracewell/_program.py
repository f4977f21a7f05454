"""Runs the program, and turns what it says into results, warnings and exceptions."""

import functools
import importlib.metadata
import inspect
import mmap
import os
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

WRONG_COMMAND_LINE = 2
# A mapping holds a file open, and a process may hold only so many.
MAPPED_FROM_BYTES = 16 << 20


class TracewellError(Exception):
    """The program failed. The text is its message, and `status` its exit status."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class RequestError(TracewellError, ValueError):
    """The question is wrong: it names no view or column, say, or its SQL has a fault."""


class TracewellWarning(UserWarning):
    """What the program said beside an answer, such as that events were lost."""


@dataclass(frozen=True)
class Answer:
    output: bytes | mmap.mmap
    notes: tuple[str, ...]


@functools.cache
def _installed_program() -> Path | None:
    """A notebook's kernel often runs without its environment on the path."""
    try:
        files = importlib.metadata.files("tracewell") or []
    except importlib.metadata.PackageNotFoundError:
        return None
    paths = (Path(file.locate()) for file in files if file.name in ("tracewell", "tracewell.exe"))
    return next((path.resolve() for path in paths if path.is_file()), None)


def program() -> Path:
    """The program that answers: the one that `TRACEWELL` names, else this package's, else the path's."""
    found = os.environ.get("TRACEWELL") or _installed_program() or shutil.which("tracewell")
    if found is None:
        raise TracewellError("the program `tracewell` was not found; set TRACEWELL to its path")
    return Path(found)


def _lines(said: bytes) -> tuple[str, ...]:
    return tuple(line.decode(errors="replace") for line in said.splitlines() if line.strip())


def _failure(status: int, said: Sequence[str]) -> TracewellError:
    """The error's own lines come last. Those before it become the exception's notes."""
    starts = (number for number, line in enumerate(said) if line.startswith(("tracewell: ", "error: ")))
    start = next(starts, 0)
    own = (line for line in said[start:] if not line.startswith(("Usage: ", "For more information")))
    message = "\n".join(own).removeprefix("tracewell: ").removeprefix("error: ")
    kind = RequestError if status == WRONG_COMMAND_LINE else TracewellError
    error = kind(message or f"the program ended with the status {status}", status)
    for note in said[:start]:
        error.add_note(note)
    return error


def _start(arguments: Sequence[str], output: int) -> "subprocess.Popen[bytes]":
    try:
        return subprocess.Popen(
            [program(), *arguments], stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE
        )
    except OSError as cause:
        raise TracewellError(f"{program()} cannot be run: {cause.strerror}") from cause


def ask(arguments: Sequence[str]) -> Answer:
    """The output goes to a file with no name. Unlike a pipe's, its bytes need not be copied again."""
    with tempfile.TemporaryFile() as output:
        with _start(arguments, output.fileno()) as child:
            try:
                said = _lines(child.communicate()[1])
            except BaseException:
                child.kill()
                raise
        if child.returncode != 0:
            raise _failure(child.returncode, said)
        if os.fstat(output.fileno()).st_size >= MAPPED_FROM_BYTES:
            return Answer(mmap.mmap(output.fileno(), 0, access=mmap.ACCESS_READ), said)
        output.seek(0)
        return Answer(output.read(), said)


def warn(notes: Iterable[str]) -> None:
    """The warnings point at the line that called this package."""
    level, frame = 1, inspect.currentframe()
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    for note in notes:
        warnings.warn(note.removeprefix("warning: "), TracewellWarning, stacklevel=level)
