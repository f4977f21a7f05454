"""Keeps each check's latest verdict, and makes the manual's table of what works where from those."""

import json
from pathlib import Path
from typing import TypedDict

from .accounts import ACCOUNTS, Account
from .agreement import Verdicts
from .checks import CHECKS, Check
from .kernels import KERNELS, Kernel
from .places import CACHE

TITLES = {
    "root": "Root",
    "no-btf": "Root, no BTF",
    "setcap-2": "`setcap`, paranoid 2",
    "setcap-3": "`setcap`, paranoid 3",
    "user-2": "User, paranoid 2",
    "user-3": "User, paranoid 3",
    "lockdown": "Root, lockdown",
}


class Kept(TypedDict):
    passed: bool
    run: str


def file_of(kernel: Kernel, account: Account) -> Path:
    return CACHE / "latest" / kernel.name / f"{account.name}.json"


def kept(kernel: Kernel, account: Account) -> dict[str, Kept]:
    file = file_of(kernel, account)
    return json.loads(file.read_text()) if file.exists() else {}


def keep(kernel: Kernel, account: Account, verdicts: Verdicts, run: str) -> None:
    new = {name: Kept(passed=failure is None, run=run) for name, failure in verdicts.items()}
    file = file_of(kernel, account)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(kept(kernel, account) | new, indent=1))


def runs() -> list[str]:
    """The runs that the table is made from, which may have been of different builds."""
    everything = [kept(kernel, account) for kernel in KERNELS for account in ACCOUNTS]
    return sorted({verdict["run"] for verdicts in everything for verdict in verdicts.values()})


def cell(check: Check, account: Account) -> str:
    """Names kernels only where they differ."""
    kernels = [kernel for kernel in KERNELS if check.only_on in (None, kernel.architecture.name)]
    working = []
    for kernel in kernels:
        verdicts = kept(kernel, account)
        if check.name not in verdicts:
            raise SystemExit(f"{check.name} has not been run on {kernel.name} for {account.name}.")
        if verdicts[check.name]["passed"]:
            working.append(kernel.name)
    return "yes" if len(working) == len(kernels) else ", ".join(working) or "no"


def markdown() -> str:
    rows = [["", *(TITLES[account.name] for account in ACCOUNTS)], ["---"] * (1 + len(ACCOUNTS))]
    rows += [[check.feature, *(cell(check, account) for account in ACCOUNTS)] for check in CHECKS]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
