"""What the benchmarks share: timing a command, and reporting a figure beside its target."""

import os
import statistics
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
TRACEWELL = TARGET / "release" / "tracewell"

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Usage:
    """What one run cost, with the descendants that it waited for."""

    wall_s: float
    cpu_s: float
    peak_mb: float


def example(name: str) -> Path:
    """One of the workspace's example programs."""
    return TARGET / "release" / "examples" / name


def measure(command: Command, env: Mapping[str, str] | None = None, cwd: Path | None = None) -> Usage:
    """Runs a command that must succeed, and discards its output."""
    start = time.perf_counter()
    with subprocess.Popen(
        command, env={**os.environ, **(env or {})}, cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as child:
        errors = child.stderr.read() if child.stderr else b""
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != 0:
        raise RuntimeError(f"{command} failed: {errors.decode(errors='replace')}")
    return Usage(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def median(command: Command, runs: int, env: Mapping[str, str] | None = None) -> Usage:
    """The median times and the highest memory of several runs."""
    usages = [measure(command, env) for _ in range(runs)]
    return Usage(
        statistics.median(usage.wall_s for usage in usages),
        statistics.median(usage.cpu_s for usage in usages),
        max(usage.peak_mb for usage in usages),
    )


def report(
    what: str, value: float, unit: str, at_least: float | None = None, at_most: float | None = None
) -> None:
    """Prints a figure, and whether it meets its target."""
    verdict = ""
    if at_least is not None:
        verdict = f"  ({'meets' if value >= at_least else 'MISSES'} at least {at_least:g})"
    if at_most is not None:
        verdict = f"  ({'meets' if value <= at_most else 'MISSES'} at most {at_most:g})"
    print(f"  {what:<72}{value:>10.2f} {unit}{verdict}", flush=True)
