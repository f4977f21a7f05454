"""What a guest left of one command, and how checks ask about it."""

import json
import subprocess
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Row = tuple[Any, ...]


class Mismatch(Exception):
    def __init__(self, expected: str, found: object) -> None:
        super().__init__(f"expected {expected}\nfound {found}")


def under(*functions: str, stack: str = "stack", module: str = "workload") -> str:
    """An SQL condition: the stack holds these functions, each called by the one before."""
    frames = ",".join(f'"{module}!{function}"' for function in functions)
    return f"(instr({stack}, '{frames}') > 0)"


def describe(rows: Counter[Row]) -> str:
    shown = [f"{count} of {row}" for row, count in rows.most_common(4)]
    if len(rows) > len(shown):
        shown.append(f"and {len(rows) - len(shown)} other kinds")
    return ", ".join(shown) or "none"


@dataclass(frozen=True)
class Evidence:
    program: Path
    folder: Path

    def text(self, name: str) -> str:
        return (self.folder / name).read_text(errors="replace")

    def disk(self, name: str) -> str:
        """What the guest's kernel calls one of its disks."""
        return dict(line.split() for line in self.text("../../disks").splitlines())[name]

    def require_status(self, *allowed: int) -> None:
        status = int(self.text("status"))
        if status not in allowed:
            said = " ".join(self.text("stderr").split())[-300:]
            raise Mismatch(f"the exit status {' or '.join(map(str, allowed))}", f"{status}: {said}")

    def ask(self, *arguments: str) -> str:
        self.require_status(0)
        # Names must come from the trace, and not from this machine's files.
        command = [str(self.program), *arguments, str(self.folder / "trace.twl"), "--no-symbols"]
        answer = subprocess.run(command, capture_output=True, text=True, timeout=120)
        if answer.returncode != 0:
            raise Mismatch(f"an answer from `tracewell {arguments[0]}`", answer.stderr.strip())
        return answer.stdout

    def rows(self, query: str) -> list[Row]:
        return [tuple(row.values()) for row in json.loads(self.ask("sql", query, "--format", "json"))]

    def expect(self, query: str, rows: Iterable[Row]) -> None:
        """The query must give exactly these rows, in any order."""
        expected, found = Counter(rows), Counter(self.rows(query))
        if found != expected:
            raise Mismatch(
                f"{expected.total()} rows from: {' '.join(query.split())}",
                f"{found.total()}\nmissing: {describe(expected - found)}\n"
                f"extra: {describe(found - expected)}",
            )

    def expect_some(self, source: str, least: int = 1) -> None:
        """For what the kernel decides the number of. `source` is a view and a `where`."""
        [(count,)] = self.rows(f"select count(*) from {source}")
        if count < least:
            raise Mismatch(f"at least {least} of {' '.join(source.split())}", count)
