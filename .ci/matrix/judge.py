"""Judges what a guest left, and prints the verdicts."""

import textwrap
from collections.abc import Callable
from functools import partial
from pathlib import Path

from . import agreement
from .accounts import Account, is_expected, without_capabilities
from .agreement import Verdicts
from .checks import CHECKS
from .evidence import Evidence, Mismatch
from .recordings import DOCTOR
from .selection import Work


def failure_of(check: Callable[[], None]) -> str | None:
    try:
        check()
    except Mismatch as mismatch:
        return str(mismatch)
    return None


def judge(work: Work, program: Path, results: Path) -> dict[Account, Verdicts]:
    recorded: dict[Account, Verdicts] = {account: {} for account in work}
    for account, names in work.items():
        for check in CHECKS:
            if check.name in names:
                trace = Evidence(program, results / account.name / check.recording.name)
                recorded[account][check.name] = failure_of(partial(check.judge, trace))

    verdicts = {account: dict(own) for account, own in recorded.items()}
    for account, own in recorded.items():
        if "doctor" in work[account]:
            output = Evidence(program, results / account.name / DOCTOR.name)
            verdicts[account]["doctor"] = failure_of(partial(agreement.doctor, output, own))
        if "never_less" in work[account]:
            plain = recorded[without_capabilities(account)]
            verdicts[account]["never_less"] = failure_of(partial(agreement.never_less, own, plain))
    return verdicts


def report(account: Account, verdicts: Verdicts, results: Path, is_verbose: bool) -> int:
    """Returns how many checks failed that must hold."""
    lacking = [name for name, failure in verdicts.items() if failure]
    failed = [name for name in lacking if is_expected(name, account)]
    passed, excused = len(verdicts) - len(lacking), len(lacking) - len(failed)
    print(f"{results.name} {account.name}: {passed} passed, {len(failed)} failed, {excused} not promised")
    # A recording that fails does so for all its checks, which is said once.
    by_failure: dict[str, list[str]] = {}
    explained = lacking if is_verbose else failed
    for name in explained:
        by_failure.setdefault(str(verdicts[name]), []).append(name if name in failed else f"({name})")
    for failure, names in by_failure.items():
        print(f"  FAILED {', '.join(names)}\n{textwrap.indent(failure, '    ')}")
    for recording in dict.fromkeys(check.recording for check in CHECKS if check.name in explained):
        said = (results / account.name / recording.name / "stderr").read_text(errors="replace")
        for line in dict.fromkeys(said.splitlines()):
            if line.startswith(("warning:", "workload:")):
                print(f"  {recording.name} said: {textwrap.shorten(line, 300)}")
    return len(failed)
