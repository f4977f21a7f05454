"""Whether recordings stay pure beside a storm of other processes. Needs root.

A small command is recorded many times, in and outside a pid namespace, and each row of `processes` and
`threads` must be its own. Then a program that frees all its blocks in brief threads must show no leak.
"""

import json
import subprocess
from pathlib import Path
from typing import Any

from harness import ROOT, TRACEWELL, Command, report

RECORDINGS = 200
HEAP_RECORDINGS = 30
CHILDREN = 20
IN_NAMESPACE = ["unshare", "--pid", "--fork", "--mount-proc"]
SCRIPT = f"i=0; while [ $i -lt {CHILDREN} ]; do /bin/true; i=$((i + 1)); done"
OUTSIDE = "(outside the recording)"


def record(launcher: Command, preset: str, trace: Path, command: Command) -> None:
    arguments: Command = [TRACEWELL, "record", "--preset", preset, "-o", trace, "--", *command]
    subprocess.run([*launcher, *arguments], check=True, capture_output=True)


def rows(*arguments: str | Path) -> list[dict[str, Any]]:
    answer = subprocess.run([TRACEWELL, *arguments, "--format", "json"], check=True, capture_output=True)
    found: list[dict[str, Any]] = json.loads(answer.stdout)
    return found


def is_pure(trace: Path) -> bool:
    """The shell and its children are all there, each with one thread, and nothing else has an id."""
    processes = [row for row in rows("report", "processes", trace) if row["name"] != OUTSIDE or row["pid"]]
    threads = [row for row in rows("report", "threads", trace) if row["tid"]]
    return (
        sorted(row["name"] or "" for row in processes) == ["sh"] + ["true"] * CHILDREN
        and all(row["command_line"].startswith(("sh -c", "/bin/true")) for row in processes)
        and sorted(row["tid"] for row in threads) == sorted(row["pid"] for row in processes)
    )


def count_impure(launcher: Command, trace: Path, times: int) -> int:
    impure = 0
    for number in range(times):
        record(launcher, "waits" if number % 2 else "cpu", trace, ["sh", "-c", SCRIPT])
        impure += not is_pure(trace)
    return impure


def count_false_leaks(program: Path, trace: Path, times: int) -> int:
    false_leaks = 0
    for _ in range(times):
        record([], "memory", trace, [program])
        functions = rows("stacks", trace, "--source", "net_heap")
        false_leaks += next(row["inc"] for row in functions if row["name"].endswith("!hand_over")) != 0
    return false_leaks


def run(scratch: Path) -> None:
    for name in ["forks", "hand_over"]:
        subprocess.run(["cc", "-pthread", ROOT / f"bench/record/{name}.c", "-o", scratch / name], check=True)
    trace = scratch / "trace.twl"
    with subprocess.Popen([scratch / "forks", "2"]) as load:
        try:
            for where, launcher in [("outside", []), ("in", IN_NAMESPACE)]:
                impure = count_impure(launcher, trace, RECORDINGS // 2)
                report(
                    f"of {RECORDINGS // 2} {where} a pid namespace, with a foreign or missing row",
                    impure,
                    "",
                    at_most=0,
                )
            false_leaks = count_false_leaks(scratch / "hand_over", trace, HEAP_RECORDINGS)
            report(f"of {HEAP_RECORDINGS} of a heap, with a false leak", false_leaks, "", at_most=0)
        finally:
            load.kill()
