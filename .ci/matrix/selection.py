"""Turns the checks and accounts that were asked for into all that must be run for them."""

from collections.abc import Collection, Sequence

from .accounts import Account, without_capabilities
from .agreement import CONFIRMED_BY
from .checks import CHECKS
from .kernels import Kernel

NAMES = [*(check.name for check in CHECKS), "doctor", "never_less"]

# The names of the checks to run for each account.
Work = dict[Account, set[str]]


def select(kernel: Kernel, accounts: Sequence[Account], asked: Collection[str]) -> Work:
    possible = {check.name for check in CHECKS if check.only_on in (None, kernel.architecture.name)}
    work: Work = {account: set() for account in accounts}
    for account in accounts:
        work[account] |= possible.intersection(asked)
        if "doctor" in asked:
            work[account] |= {"doctor", *CONFIRMED_BY.values()}
        if "never_less" in asked and account.has_capabilities:
            work[account] |= {"never_less", *possible}
            work.setdefault(without_capabilities(account), set()).update(possible)
    return {account: names for account, names in work.items() if names}
