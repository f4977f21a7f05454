#!/usr/bin/env python3
"""Measures `top` and the live viewer: how soon they show a change, their CPU time, and their memory.

The workload is one busy thread, which moves to another function halfway. The viewer's figures are those of
the program, asked what the Stacks page asks; a browser's own work is left out.
Needs root and a C compiler.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

WORKLOAD = r"""
#include <unistd.h>
#define PHASE(name, until) __attribute__((noinline)) void name(void) { \
    while (access(until, F_OK)) for (volatile int i = 0; i < 1000000; i++) {} }
PHASE(early_phase, "switch")
PHASE(late_phase, "stop")
int main(void) { early_phase(); late_phase(); }
"""
WARM_UP_S = 3
MODES = {
    "record": ["record", "--preset", "waits"],
    "top": ["top"],
    "viewer": ["record", "--preset", "waits", "--live", "--no-open"],
}


def family(pid: int) -> list[int]:
    """A process and its descendants, without the workload."""
    if Path(f"/proc/{pid}/comm").read_text().strip() == "workload":
        return []
    children = [
        int(child)
        for tasks in Path(f"/proc/{pid}/task").glob("*/children")
        for child in tasks.read_text().split()
    ]
    return [pid, *(each for child in children for each in family(child))]


def usage(pid: int) -> tuple[float, float]:
    """CPU seconds and resident megabytes."""
    stats = [Path(f"/proc/{each}/stat").read_text().rsplit(")", 1)[1].split() for each in family(pid)]
    ticks = sum(int(stat[11]) + int(stat[12]) for stat in stats)
    return ticks / os.sysconf("SC_CLK_TCK"), sum(int(stat[21]) for stat in stats) * os.sysconf(
        "SC_PAGESIZE"
    ) / 1e6


def viewer_screens(lines: Iterator[str]) -> Iterator[str]:
    address = next(found[0] for line in lines if (found := re.search(r"http://\S+/", line)))

    def ask(route: str, body: object) -> str:
        request = urllib.request.Request(
            f"{address}api/{route}", json.dumps(body).encode(), {"content-type": "application/json"}
        )
        with urllib.request.urlopen(request) as answer:
            return str(answer.read().decode())

    step, view = 0, json.loads(ask("summary", {}))["landmarks"]["sampled_cpu"]
    while (growth := json.loads(ask("await_growth", {})))["stage"] == "recording":
        if growth["has_grown"]:
            ask("open_latest", {})
            if step % 5 == 0:
                ask("summary", {})
            step += 1
            ask("timeline", {"view": view, "width": 300, "split": "process"})
            yield ask("stack_table", {"shape": "by-name", "limit": 200})


def measure(program: Path, mode: str, seconds: float, folder: Path) -> str:
    for name in ("switch", "stop"):
        (folder / name).unlink(missing_ok=True)
    words = [str(program), *MODES[mode], "-o", f"{mode}.twl", "--", "./workload"]
    process = subprocess.Popen(words, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    seen: list[float] = []

    def watch() -> None:
        lines = iter(process.stdout or [])
        for screen in viewer_screens(lines) if mode == "viewer" else lines:
            if "late_phase" in screen:
                seen.append(time.monotonic())

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        time.sleep(WARM_UP_S)
        cpu_before, _ = usage(process.pid)
        time.sleep(seconds / 2)
        (folder / "switch").touch()
        switched = time.monotonic()
        time.sleep(seconds / 2)
        cpu_after, memory = usage(process.pid)
    finally:
        (folder / "switch").touch()
        (folder / "stop").touch()
    watcher.join(30)
    if mode == "viewer":
        for pid in family(process.pid)[1:]:
            os.kill(pid, 15)
    process.wait()
    delay = f"{seen[0] - switched:.2f} s" if seen and mode != "record" else ""
    share = (cpu_after - cpu_before) / seconds
    return f"| {mode} | {seconds:.0f} s | {delay} | {share:.1%} | {memory:.0f} MB |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("--seconds", type=float, nargs="+", default=[10, 100])
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run(
            ["cc", "-O1", "-xc", "-", "-o", folder / "workload"], input=WORKLOAD.encode(), check=True
        )
        print("| | Length | Shows a change in | CPU time, of one CPU | Memory at the end |")
        print("|---|---|---|---|---|")
        for seconds in options.seconds:
            for mode in options.modes:
                print(measure(options.program.resolve(), mode, seconds, folder), flush=True)


if __name__ == "__main__":
    main()
