"""`--preset overview` of a real parallel build, as root and as `nobody`: what it misses, and what it costs.

It builds the zstd sources again and again for TRACEWELL_BENCH_MINUTES, with one serial step in the middle.
Needs root, make, a C compiler and util-linux.
"""

import json
import os
import shutil
import statistics
import sys
from pathlib import Path

from harness import ROOT, TRACEWELL, Command, measure, report
from record_size import output, write_makefile

MINUTES = float(os.environ.get("TRACEWELL_BENCH_MINUTES", "10"))
ROUNDS = int(os.environ.get("TRACEWELL_BENCH_ROUNDS", "5"))
JOBS = max(2, os.cpu_count() or 1)
NOBODY: Command = ["setpriv", "--reuid", "65534", "--regid", "65534", "--clear-groups", "./refuse"]
OVERVIEW: Command = ["./tracewell", "record", "--preset", "overview", "--"]
SHORT_PROCESSES = 2000

BUILD = f"""
build_for() {{
  end=$(($(date +%s) + $1))
  while [ $(date +%s) -lt $end ]; do make -sBj{JOBS} -C sources; done
}}
build_for {round(MINUTES * 27)}
timeout {round(MINUTES * 6)} ./generate_tables 1000000000
build_for {round(MINUTES * 27)}
"""
# Writes the first and last pid of a script, and the kernel's count of its CPU time.
ACCOUNTANT = """
import json, os, sys
first = os.posix_spawn("/bin/sh", ["sh", "-c", sys.argv[1]], os.environ)
used = os.wait4(first, 0)[2]
last = int(open("/proc/sys/kernel/ns_last_pid").read())
json.dump([first, last, used.ru_utime + used.ru_stime], open("account.json", "w"))
"""


def prepare(folder: Path, optimisation: str) -> None:
    """Everything is copied to where any user can reach it."""
    folder.mkdir()
    write_makefile(folder)
    makefile = folder / "sources/Makefile"
    library = Path(makefile.read_text().split("'")[1]).parent.parent
    shutil.copytree(library, folder / "lib")
    makefile.write_text(makefile.read_text().replace(str(library), "../lib").replace("-O2", optimisation))
    shutil.copy(TRACEWELL, folder / "tracewell")
    for name, source in [("refuse", "refuse.c"), ("generate_tables", "split.c")]:
        measure(["cc", "-O2", "-o", folder / name, ROOT / "bench/record" / source])
    measure(["chmod", "-R", "a+rwX", folder])
    folder.parent.chmod(0o755)


def record(folder: Path, recorder: Command, script: str) -> tuple[float, float]:
    """Returns the CPU seconds of the script, and of all else. In a namespace its pids are consecutive."""
    (folder / "account.json").unlink(missing_ok=True)
    alone: Command = ["unshare", "--pid", "--fork", "--mount-proc"]
    python = shutil.which("python3", path=os.defpath) or sys.executable
    usage = measure([*alone, *recorder, python, "-Sc", ACCOUNTANT, script], cwd=folder)
    script_s = float(json.loads((folder / "account.json").read_text())[2])
    return script_s, usage.cpu_s - script_s


def long_build(folder: Path, user: str) -> None:
    prepare(folder, "-O0")
    kernel_s, _ = record(folder, [*(NOBODY if user == "nobody" else []), *OVERVIEW], BUILD)
    first, last, _ = json.loads((folder / "account.json").read_text())
    trace = folder / "trace.twl"
    rows = json.loads(output([TRACEWELL, "report", "processes", trace, "--format", "json"]))
    rows = [row for row in rows if first <= row["pid"] <= last]
    whole = {row["pid"] for row in rows if row["command_line"] and row["exit_code"] is not None}
    report(f"{user}: length", max(row["end_ns"] for row in rows) / 60e9, "minutes")
    report(
        f"{user}: missing, of {last - first + 1:,} processes", last - first + 1 - len(whole), "", at_most=0
    )
    error = 100 * abs(sum(row["cpu_ns"] for row in rows) / 1e9 / kernel_s - 1)
    report(f"{user}: CPU time, off the kernel's {kernel_s:.1f} s by", error, "%", at_most=2)
    planted = next(row for row in rows if row["name"] == "generate_tables")
    stretches = json.loads(output([TRACEWELL, "report", "build_serial", trace, "--format", "json"]))
    found_ns = max(
        (
            min(row["end_ns"], planted["end_ns"]) - max(row["start_ns"], planted["start_ns"])
            for row in stretches
        ),
        default=0,
    )
    share = 100 * found_ns / (planted["end_ns"] - planted["start_ns"])
    report(f"{user}: part of the serial step that is found as one stretch", share, "%", at_least=95)
    report(f"{user}: file, for each process", trace.stat().st_size / len(rows), "bytes")


def cost(folder: Path, user: str) -> None:
    """A build's own time varies by more than the cost, so the two parts of that are measured apart."""
    prepare(folder, "-O2")
    recorder: Command = [*(NOBODY if user == "nobody" else []), *OVERVIEW]
    script = f"for i in $(seq {SHORT_PROCESSES}); do /bin/true; done"
    pairs = [(record(folder, [], script), record(folder, recorder, script)) for _ in range(ROUNDS)]
    within_s = statistics.median(recorded[0] - alone[0] for alone, recorded in pairs) / SHORT_PROCESSES
    in_all_s = statistics.median(sum(recorded) - sum(alone) for alone, recorded in pairs) / SHORT_PROCESSES
    report(f"{user}: added for each short process, in itself", within_s * 1e6, "us")
    report(f"{user}: the same with the recorder", in_all_s * 1e6, "us")

    build_s, others_s = record(folder, recorder, f"make -sBj{JOBS} -C sources")
    first, last, _ = json.loads((folder / "account.json").read_text())
    recorder_s = others_s - statistics.median(alone[1] for alone, _ in pairs)
    added = 100 * (recorder_s + max(within_s, 0) * (last - first + 1)) / build_s
    report(
        f"{user}: added to a build of {build_s:.0f} CPU s", added, "%", at_most=1 if user == "root" else None
    )


def run(scratch: Path) -> None:
    for user in ["root", "nobody"]:
        cost(scratch / f"cost-{user}", user)
        long_build(scratch / user, user)
