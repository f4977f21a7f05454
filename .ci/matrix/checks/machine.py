"""What only a recording of the whole machine has."""

from ..evidence import Evidence, Mismatch
from ..known import WRITTEN_BACK_BYTES
from ..recordings import MACHINE
from .check import Check
from .running import require_whole_stacks


def kernel_threads(trace: Evidence) -> None:
    trace.expect("select name from processes where pid = 2", [("kthreadd",)])
    trace.expect_some(
        "slices where thread like 'kworker/%' and pid in (select pid from processes where parent_pid = 2)"
    )


def write_back(trace: Evidence) -> None:
    [(written,)] = trace.rows(
        f"""select total(bytes) from disk_io
            where disk = '{trace.disk("scratch")}' and operation = 'write' and path like '%/dirty'
                and thread like 'kworker/%' and stack_has(stack, 'wb_workfn')"""
    )
    if written != WRITTEN_BACK_BYTES:
        raise Mismatch(f"{WRITTEN_BACK_BYTES} bytes of `dirty` written by a kworker in wb_workfn", written)


def interrupts(trace: Evidence) -> None:
    controller = trace.disk("scratch").removesuffix("n1")
    trace.expect_some(f"interrupts where kind = 'interrupt' and name like '{controller}q%'")


def soft_interrupts(trace: Evidence) -> None:
    trace.expect_some("interrupts where kind = 'softirq' and name like 'timer'")


def new_cpu(trace: Evidence) -> None:
    trace.expect("select distinct exit_code from processes where name = 'latecomer'", [(0,)])
    # It may run elsewhere too, since older kernels reset affinities a moment after a CPU comes online.
    trace.expect("select distinct cpu from slices where thread = 'latecomer' and cpu = 1", [(1,)])
    require_whole_stacks(trace, "latecomer", "latecomer", "cpu = 1")


CHECKS = [
    Check("kernel_threads", "`--all`: kernel threads", MACHINE, "write_back", ("CSWITCH",), kernel_threads),
    Check("write_back", "`--all`: write-back", MACHINE, "write_back", ("DISK_IO",), write_back),
    Check("interrupts", "`--all`: `INTERRUPT`", MACHINE, "write_back", ("INTERRUPT",), interrupts),
    Check("soft_interrupts", "`--all`: `DPC`", MACHINE, "write_back", ("DPC",), soft_interrupts),
    Check("new_cpu", "`--all`: a CPU that comes online", MACHINE, "new_cpu", ("PROFILE", "CSWITCH"), new_cpu),
]
