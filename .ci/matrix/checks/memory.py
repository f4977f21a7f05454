"""Faults, mappings, the heap and a process's peak."""

from ..evidence import Evidence, Mismatch, under
from ..known import (
    FREED_BYTES,
    HARD_FAULT_ADDRESS,
    LEAKED_BYTES,
    MAPPED_BYTES,
    PAGE_BYTES,
    PARENT_BYTES,
    ROUNDS,
    SOFT_FAULT_ADDRESS,
)
from ..recordings import CPU, EVENTS
from .check import Check


def require_faults(trace: Evidence, kind: str, start: int, path: str | None, function: str) -> None:
    # An address is text, and the pages' differ only in their last five digits.
    trace.expect(
        f"""select kind, address, path, {under(function)} as own
            from faults where address like '{start >> 20:#x}_____'""",
        [(kind, hex(start + page * PAGE_BYTES), path, 1) for page in range(ROUNDS)],
    )


def soft_faults(trace: Evidence) -> None:
    require_faults(trace, "soft", SOFT_FAULT_ADDRESS, None, "write_page")


def hard_faults(trace: Evidence) -> None:
    require_faults(trace, "hard", HARD_FAULT_ADDRESS, "/scratch/run/pages", "read_page")


def mappings(trace: Evidence) -> None:
    trace.expect(
        f"""select operation, bytes, {under("step_mappings", "map_pages")} as own
            from allocations where kind = 'virtual' and thread = 'mappings'""",
        ROUNDS * [("allocate", MAPPED_BYTES, 1)],
    )


def leaks(trace: Evidence) -> None:
    trace.expect(
        f"""select abs(bytes) as size, sum(count > 0) as taken, sum(count) as held
            from net_heap where {under("step_leaks", "take_block")} group by size""",
        [(LEAKED_BYTES, ROUNDS, ROUNDS), (FREED_BYTES, ROUNDS, 0)],
    )


def peak_memory(trace: Evidence) -> None:
    """A child's peak may be unknown. The parent's may not, or a recorder that knew no peak would pass."""
    peaks = trace.rows(
        """select parent.peak_memory_bytes as parent, child.peak_memory_bytes as child
            from processes child join processes parent on parent.pid = child.parent_pid
            where child.name = 'true'"""
    )
    # The kernel's count of resident pages is not exact.
    are_right = [
        (parent or 0) > PARENT_BYTES * 0.9 and (child or 0) < PARENT_BYTES / 10 for parent, child in peaks
    ]
    if are_right != [True, True]:
        raise Mismatch(f"twice a parent of {PARENT_BYTES} bytes, and a child of under a tenth of that", peaks)


CHECKS = [
    Check("hard_faults", "`HARD_FAULTS`", EVENTS, "hard_faults", ("HARD_FAULTS",), hard_faults),
    Check("soft_faults", "`ALL_FAULTS`", EVENTS, "soft_faults", ("ALL_FAULTS",), soft_faults),
    Check("mappings", "`VIRT_ALLOC`", EVENTS, "mappings", ("VIRT_ALLOC",), mappings),
    Check("leaks", "`HEAP`", EVENTS, "leaks", ("HEAP",), leaks),
    Check("peak_memory", "A process's own peak memory", CPU, "peak", (), peak_memory),
]
