"""Waits, and who ended them."""

from collections import Counter

from ..evidence import Evidence, Mismatch, under
from ..known import ROUNDS
from ..recordings import ATTACHED, WAITS
from .check import Check


def thread_time(trace: Evidence) -> None:
    """Only which kind of time is the greater is asked, and no clock is so uneven as to change that."""
    blocked: Counter[str] = Counter()
    running: Counter[str] = Counter()
    for line in trace.ask("stacks", "--source", "thread_time", "--format", "folded").splitlines():
        stack, cost = line.rsplit(" ", 1)
        for function in ("sleep_here", "spin_here"):
            if f"workload!step_thread_time;workload!{function};" in stack and "READY_TIME" not in stack:
                (blocked if stack.endswith("BLOCKED_TIME") else running)[function] += int(cost)
    if blocked["sleep_here"] <= running["sleep_here"] or running["spin_here"] <= blocked["spin_here"]:
        raise Mismatch(
            "sleep_here mostly blocked, and spin_here mostly running",
            f"blocked {dict(blocked)}, running {dict(running)}",
        )


def wakers(trace: Evidence) -> None:
    trace.expect(
        f"""select thread, call, waker_thread, {under("wake_sleeper", stack="waker_stack")} as waker_seen
            from waits where not preempted and {under("step_futex", "await_word")}""",
        ROUNDS * [("futex", "futex", "waker", 1)],
    )


def blocked_stack(trace: Evidence) -> None:
    """Without BPF, a stop for its registers may split the wait."""
    trace.expect(
        f"""select distinct {under("main", "step_blocked", "block_for_ever", "await_word")} as own
            from waits where thread = 'blocked'""",
        [(1,)],
    )


CHECKS = [
    Check("thread_time", "Thread time: where it ran and was blocked", WAITS, "thread_time", (), thread_time),
    Check("wakers", "Wakers and their stacks", WAITS, "futex", (), wakers),
    Check("blocked_stack", "`--pid`: the stack of a blocked thread", ATTACHED, "blocked", (), blocked_stack),
]
