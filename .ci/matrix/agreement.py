"""The two checks that compare with what the others found."""

import json

from .evidence import Evidence, Mismatch

# For each check, by its name, why it failed; None if it passed.
Verdicts = dict[str, str | None]

# Each line of `doctor` that a check can confirm, and the plainest such check.
CONFIRMED_BY = {
    "PROFILE": "cpu_stacks",
    "CSWITCH": "thread_time",
    "DISPATCHER": "wakers",
    "DISK_IO": "disk_none",
    "FILE_IO": "files",
    "NETWORKTRACE": "tcp",
    "HARD_FAULTS": "hard_faults",
    "ALL_FAULTS": "soft_faults",
    "VIRT_ALLOC": "mappings",
    "HEAP": "leaks",
    "SYSCALL": "syscalls",
    "INTERRUPT": "interrupts",
    "DPC": "soft_interrupts",
    "stacks of blocked threads": "blocked_stack",
    "tracepoints": "tracepoint",
    "USDT and function probes": "uprobe",
}


def doctor(output: Evidence, verdicts: Verdicts) -> None:
    # 1 says that not even CPU time can be recorded. A panic gives 101.
    output.require_status(0, 1)
    try:
        answers = {row["source"]: row["works"] for row in json.loads(output.text("stdout"))}
    except json.JSONDecodeError:
        raise Mismatch("a list of sources", output.text("stderr").strip()) from None
    words = {True: "yes", False: "no", None: "nothing"}
    wrong = [
        f"{words[answers.get(source)]} for {source}, but {check} {'failed' if verdicts[check] else 'passed'}"
        for source, check in CONFIRMED_BY.items()
        if answers.get(source) != (verdicts[check] is None)
    ]
    if wrong:
        raise Mismatch("yes for just the sources whose checks pass", "; ".join(wrong))


def never_less(with_capabilities: Verdicts, without: Verdicts) -> None:
    lost = [name for name, failure in with_capabilities.items() if failure and without[name] is None]
    if lost:
        raise Mismatch("all that works without the capabilities", f"that these fail: {', '.join(lost)}")
