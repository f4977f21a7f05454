"""How often the first finding of `explain` names a planted cause. Needs root, and the programs in `PROGRAMS`.

Each workload in `investigations` is a `.toml` file, with its sources beside it. Its cause is model-labelled.
`TRACEWELL_BENCH_ONLY` is a pattern for their paths, such as `tuned/redis*`, and `TRACEWELL_BENCH_KEEP` a
folder that keeps the traces, so that they are explained again and not recorded again.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from harness import ROOT, TRACEWELL, report

WORKLOADS = ROOT / "bench" / "investigations"
PROGRAMS = "cc c++ curl git ip make nginx ninja pgbench redis-server sqlite3 wrk"

# For each family of causes: the kinds of finding that can tell of it, and words that such a finding then has.
FAMILIES: dict[str, tuple[str, str]] = {
    "cpu": ("hot_path|short_processes", ""),
    "lock": ("long_wait|lock_contention", "report locks"),
    "deadlock": ("long_wait", "deadlock"),
    "waiting": ("long_wait|hot_path", "report locks|tracewell chain|It kept .* waiting"),
    "system_calls": ("system_calls|short_processes", ""),
    "page_faults": ("page_faults", ""),
    "storage": ("slow_file|slow_disk", ""),
    "starvation": ("cpu_starvation|hot_path", "waited .*for a CPU"),
    "throttling": ("cpu_throttling", ""),
    "leak": ("leak", ""),
    "build": ("serial_build", ""),
}


@dataclass(frozen=True)
class Workload:
    path: Path
    about: str
    causes: list[str]
    record: str
    run: str
    names: list[str] = field(default_factory=list)
    setup: str = ""
    attach: str | None = None

    @property
    def name(self) -> str:
        return f"{self.path.parent.name}/{self.path.stem}"


@dataclass(frozen=True)
class Finding:
    kind: str
    is_problem: bool
    text: str
    command: str

    def names_cause_of(self, workload: Workload) -> bool:
        def fits(family: str) -> bool:
            kinds, words = FAMILIES[family]
            return bool(re.fullmatch(kinds, self.kind) and re.search(words, f"{self.text} {self.command}"))

        return any(name in self.text for name in workload.names) and any(map(fits, workload.causes))


def record(workload: Workload, trace: Path) -> None:
    """In namespaces of its own, so that its ports are free and its servers end with it."""
    with tempfile.TemporaryDirectory(prefix="tracewell-workload-") as scratch:
        folder = Path(scratch)
        folder.chmod(0o777)
        for source in [
            *workload.path.parent.glob(f"{workload.path.stem}.*"),
            *workload.path.parent.glob("*.h"),
        ]:
            shutil.copy(source, folder)
        scope = f'--pid "$(cat {workload.attach})"' if workload.attach else ""
        script = f"""ip link set lo up
            sh -e -c {shlex.quote(workload.setup)}
            {shlex.join([str(TRACEWELL), "record", "-o", str(trace)])} {workload.record} {scope} \\
                -- sh -e -c {shlex.quote(workload.run)} || true"""
        isolated = [
            "unshare",
            "--pid",
            "--fork",
            "--kill-child",
            "--mount-proc",
            "--net",
            "sh",
            "-e",
            "-c",
            script,
        ]
        done = subprocess.run(
            isolated, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=120
        )
        if not trace.exists():
            raise RuntimeError(f"{workload.name} left no trace: {done.stderr.decode(errors='replace')}")


def explain(trace: Path) -> list[Finding]:
    rows = json.loads(
        subprocess.check_output([TRACEWELL, "explain", trace, "--format", "json"], stderr=subprocess.DEVNULL)
    )
    return [
        Finding(
            row["kind"], row["severity"] == "problem", f"{row['title']}. {row['evidence']}", row["command"]
        )
        for row in rows
    ]


def report_scores(
    what: str, results: list[tuple[Workload, list[Finding]]], has_targets: bool = False
) -> None:
    planted = [(workload, found) for workload, found in results if workload.causes]
    right = [found[0] for workload, found in planted if found and found[0].names_cause_of(workload)]
    healthy = [found for workload, found in results if not workload.causes]
    if planted:
        score = 100 * len(right) / len(planted)
        report(
            f"{what}: the first finding names the cause, {len(right)} of {len(planted)}",
            score,
            "%",
            at_least=90 if has_targets else None,
        )
        report(f"{what}: of those, it is only a note in", sum(not first.is_problem for first in right), "")
    alarms = sum(any(finding.is_problem for finding in found) for found in healthy)
    report(
        f"{what}: of {len(healthy)} healthy ones, a problem is reported in",
        alarms,
        "",
        at_most=1 if has_targets else None,
    )


def run(scratch: Path) -> None:
    if missing := [program for program in PROGRAMS.split() if not shutil.which(program)]:
        raise RuntimeError(f"the workloads need {', '.join(missing)}")
    traces = Path(os.environ.get("TRACEWELL_BENCH_KEEP", scratch)).resolve()
    results = []
    for path in sorted(WORKLOADS.glob(f"{os.environ.get('TRACEWELL_BENCH_ONLY', '*/*')}.toml")):
        workload = Workload(path, **tomllib.loads(path.read_text()))
        trace = traces / f"{path.stem}.twl"
        if not trace.exists():
            record(workload, trace)
        found = explain(trace)
        results.append((workload, found))
        first = found[0] if found else None
        is_right = (
            first and first.names_cause_of(workload) if workload.causes else not (first and first.is_problem)
        )
        if not is_right:
            print(f"  MISSED {workload.name}: {first.text if first else 'no finding'}", flush=True)
    for part in sorted({workload.path.parent.name for workload, _ in results}):
        report_scores(part, [result for result in results if result[0].path.parent.name == part])
    report_scores("all", results, has_targets=True)
