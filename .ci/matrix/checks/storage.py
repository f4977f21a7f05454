"""Files and disks."""

from functools import partial

from ..evidence import Evidence, under
from ..known import DISK_PROCESSES, DISK_STRIDE, FILE_BYTES, PAGE_BYTES, RING_BYTES, ROUNDS
from ..recordings import EVENTS
from .check import Check


def files(trace: Evidence) -> None:
    trace.expect(
        f"""select operation, bytes,
                iif(operation = 'write', {under("step_files", "write_line")}, {under("step_files")}) as own
            from file_io where path = '/scratch/run/lines'""",
        [("open", None, 1), *ROUNDS * [("write", FILE_BYTES, 1)], ("close", None, 1)],
    )


def file_offsets(trace: Evidence) -> None:
    trace.expect(
        "select offset from file_io where path = '/scratch/run/lines' and operation = 'write'",
        [(turn * FILE_BYTES,) for turn in range(ROUNDS)],
    )


def ring_files(trace: Evidence) -> None:
    """A kernel thread may do the work, so the stack is not asked for."""
    trace.expect(
        """select process, operation, offset, bytes from file_io
            where path = '/scratch/run/ring' and operation in ('read', 'write')""",
        [
            ("workload", operation, turn * RING_BYTES, RING_BYTES)
            for operation in ("read", "write")
            for turn in range(ROUNDS)
        ],
    )


def disk(scheduler: str, trace: Evidence) -> None:
    on_disk = f"from disk_io where disk = '{trace.disk(scheduler)}'"
    trace.expect(
        f"""select operation, offset, bytes,
                iif(operation = 'read', {under("read_block")}, {under("write_block")}) as own {on_disk}""",
        [
            (operation, turn * DISK_STRIDE, PAGE_BYTES, 1)
            for operation in ("read", "write")
            for turn in range((1 + DISK_PROCESSES) * ROUNDS)
        ],
    )
    # Each process has a part of the disk, so this shows a request that is charged to another.
    trace.expect(
        f"select count(*), count(distinct offset / {ROUNDS * DISK_STRIDE}) as parts {on_disk} group by pid",
        (1 + DISK_PROCESSES) * [(2 * ROUNDS, 1)],
    )


def disk_check(name: str, scheduler: str) -> Check:
    feature = f"`DISK_IO` under `{scheduler}`"
    return Check(name, feature, EVENTS, "disks", ("DISK_IO",), partial(disk, scheduler))


CHECKS = [
    Check("files", "`FILE_IO`", EVENTS, "files", ("FILE_IO",), files),
    Check(
        "file_offsets", "`FILE_IO`: the offset of a plain write", EVENTS, "files", ("FILE_IO",), file_offsets
    ),
    Check("ring_files", "`FILE_IO` through io_uring", EVENTS, "ring_files", ("FILE_IO",), ring_files),
    disk_check("disk_none", "none"),
    disk_check("disk_deadline", "mq-deadline"),
    disk_check("disk_bfq", "bfq"),
]
