"""Regrouping a million shuffled samples with 50,000 distinct stacks, 30 deep, and ten times that."""

import subprocess
from pathlib import Path

from harness import example, report


def run(_scratch: Path) -> None:
    for samples, stacks, shared, target_ms in [
        (1_000_000, 50_000, 15, 100),
        (1_000_000, 50_000, 0, 100),
        (10_000_000, 500_000, 15, None),
    ]:
        command = [str(part) for part in (example("regroup"), samples, stacks, shared)]
        nodes, slowest_ms = subprocess.check_output(command, text=True).split()
        what = f"{samples:,} samples, {stacks:,} stacks, {int(nodes):,} nodes: slowest preset"
        report(what, float(slowest_ms), "ms", at_most=target_ms)
