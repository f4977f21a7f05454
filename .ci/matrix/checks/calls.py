"""System calls and providers."""

import errno

from ..evidence import Evidence, under
from ..known import ODD_NUMBER, ROUNDS
from ..recordings import EVENTS, TRACEPOINT, UPROBE
from .check import Check


def syscalls(trace: Evidence) -> None:
    trace.expect(
        f"""select result, {under("step_calls", "ask_badly")} as own
            from syscalls where name = 'fchdir' and process = 'workload'""",
        ROUNDS * [(-errno.EBADF, 1)],
    )


def syscalls32(trace: Evidence) -> None:
    """The calls that start and end the program are left out."""
    trace.expect(
        """select name, iif(result = pid, 'pid', result) as answer from syscalls
            where process = 'program32' and name is not 'exit' and time_ns > (
                select max(time_ns) from syscalls where name = 'execve' and thread in ('calls32', 'program32')
            )""",
        ROUNDS * [("getpid", "pid"), ("fchdir", -errno.EBADF)],
    )


def tracepoint(trace: Evidence) -> None:
    trace.expect(
        f"""select fields ->> 'fd' as fd, {under("step_probed", "ask_badly")} as own
            from events where event = 'sys_enter_fchdir'""",
        ROUNDS * [(ODD_NUMBER, 1)],
    )


def uprobe(trace: Evidence) -> None:
    trace.expect(
        f"""select fields ->> 'arg0' as argument, {under("step_probed", "call_probed", "probe_me")} as own
            from events where event = 'probe_me'""",
        [(ODD_NUMBER + turn, 1) for turn in range(ROUNDS)],
    )


CHECKS = [
    Check("syscalls", "`SYSCALL`", EVENTS, "calls", ("SYSCALL",), syscalls),
    Check(
        "syscalls32", "`SYSCALL` of 32-bit programs", EVENTS, "calls32", ("SYSCALL",), syscalls32, "x86_64"
    ),
    Check("tracepoint", "Providers: tracepoints", TRACEPOINT, "probed", (), tracepoint),
    Check("uprobe", "Providers: functions", UPROBE, "probed", (), uprobe),
]
