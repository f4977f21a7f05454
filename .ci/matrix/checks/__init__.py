"""The checks of single recordings. Each is a known answer: counts, names and stacks, never times."""

from . import calls, machine, memory, network, running, storage, waiting
from .check import Check

__all__ = ["CHECKS", "Check"]

CHECKS = [
    *running.CHECKS,
    *waiting.CHECKS,
    *storage.CHECKS,
    *network.CHECKS,
    *memory.CHECKS,
    *calls.CHECKS,
    *machine.CHECKS,
]
