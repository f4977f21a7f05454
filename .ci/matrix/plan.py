"""Writes the script that tells a guest what to record. init.sh defines its `run`."""

import os
import shlex
from collections.abc import Iterator, Sequence

from .accounts import ACCOUNTS, CAPABILITIES, OLDER_CAPABILITIES, Account
from .checks import CHECKS, Check
from .recordings import DOCTOR, Recording
from .selection import Work

SECONDS_FOR_A_COMMAND = 240


def command(recording: Recording, checks: Sequence[Check]) -> str:
    own = [check for check in checks if check.recording == recording]
    needs = {
        "flags": "+".join(dict.fromkeys(flag for check in own for flag in check.flags)),
        "steps": " ".join(dict.fromkeys(check.step for check in own)),
    }
    program = f"timeout -s KILL {SECONDS_FOR_A_COMMAND} tracewell {recording.arguments}"
    if "TRACEWELL_BPF_LOG" in os.environ:
        program = f"TRACEWELL_BPF_LOG={shlex.quote(os.environ['TRACEWELL_BPF_LOG'])} {program}"
    return " && ".join(part for part in (recording.prepare, program) if part).format(**needs)


def lines(account: Account, names: set[str]) -> Iterator[str]:
    checks = [check for check in CHECKS if check.name in names]
    recordings = list(dict.fromkeys(check.recording for check in checks))
    if "doctor" in names:
        recordings.append(DOCTOR)
    # A guest that is not as its account says would give answers to another question.
    yield f"echo {account.paranoid} >/proc/sys/kernel/perf_event_paranoid || poweroff -f"
    if not account.has_btf:
        yield "mount -t tmpfs tmpfs /sys/kernel/btf || poweroff -f"
    if account.is_locked_down:
        yield "mount -t securityfs securityfs /sys/kernel/security || poweroff -f"
        yield "echo confidentiality >/sys/kernel/security/lockdown || poweroff -f"
    if account.has_capabilities:
        yield f"case $(uname -r) in 5.10.*) given={OLDER_CAPABILITIES} ;; *) given={CAPABILITIES} ;; esac"
        yield "setcap $given /bin/tracewell || poweroff -f"
    for recording in recordings:
        yield recording.before
        yield shlex.join(["run", account.name, account.user, recording.name, command(recording, checks)])
        yield recording.after
    if account.has_capabilities:
        yield "setcap -r /bin/tracewell || poweroff -f"
    if not account.has_btf:
        yield "umount /sys/kernel/btf || poweroff -f"


def script(work: Work) -> str:
    accounts = sorted(work, key=ACCOUNTS.index)
    return "".join(f"{line}\n" for account in accounts for line in lines(account, work[account]) if line)
