"""The file of a simulated 8-hour build."""

import re
from pathlib import Path

from harness import TRACEWELL, median, report
from record_size import output


def run(scratch: Path) -> None:
    trace = scratch / "night.twl"
    for hours in ["0.8", "8"]:
        text = output([TRACEWELL.parent / "examples/night", trace, hours])
        figures = {name: int(number) for name, number in re.findall(r"(.+): (\d+)", text)}
        if kilobytes := figures.get("peak memory before sealing"):
            report(f"{hours} hours: peak memory before sealing, with the plan", kilobytes * 1024 / 1e6, "MB")
    processes, size = figures["processes"], trace.stat().st_size
    report(f"mean command line of {processes:,} processes", figures["command lines"] / processes, "bytes")
    report("journal", figures["journal"] / 1e6, "MB")
    report("file", size / 1e6, "MB", at_most=50)
    report("file, for each process", size / processes, "bytes")
    for command in [["info"], ["report", "processes"], ["report", "utilization"]]:
        usage = median([TRACEWELL, *command, trace], 3)
        report(f"tracewell {' '.join(command)}", usage.wall_s, "s", at_most=2)
        report("peak memory", usage.peak_mb, "MB", at_most=100 if command == ["info"] else None)
