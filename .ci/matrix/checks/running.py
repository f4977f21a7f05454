"""CPU samples."""

from ..evidence import Evidence, Mismatch, under
from ..recordings import CPU
from .check import Check

# Ptrace spaces its samples by what each costs, so a guest gets few. Of fewer than 50, all must be whole.
LEAST_SAMPLES = 20
LEAST_WHOLE_PERCENT = 98


def require_whole_stacks(trace: Evidence, step: str, module: str, condition: str = "true") -> None:
    """The time in exec, the loader and exit is long under emulation, and has no `main`, so it is left out."""
    comparing = f"from samples where thread = '{step}' and {under('compare', module=module)}"
    is_at_work = f"time_ns between (select min(time_ns) {comparing}) and (select max(time_ns) {comparing})"
    is_whole = f"""{under("_start", module=module)} and not stack_has(stack, 'BROKEN')
        and {under("main", f"step_{step}", module=module)}"""
    [(samples, whole, sorting)] = trace.rows(
        f"""select total(count), total(count * ({is_whole})),
                total(count * {under("burn", "sort_numbers", module=module)})
            from samples where thread = '{step}' and {is_at_work} and {condition}"""
    )
    if samples < LEAST_SAMPLES or whole * 100 < samples * LEAST_WHOLE_PERCENT or sorting * 2 < samples:
        raise Mismatch(
            f"{LEAST_SAMPLES} samples or more of {step}, {LEAST_WHOLE_PERCENT}% whole, most in sort_numbers",
            f"{samples:.0f} samples, {whole:.0f} whole, {sorting:.0f} in sort_numbers",
        )


def cpu_stacks(trace: Evidence) -> None:
    require_whole_stacks(trace, "cpu", "workload")


def overlay(trace: Evidence) -> None:
    require_whole_stacks(trace, "layered", "layered")


CHECKS = [
    Check("cpu_stacks", "CPU samples with whole stacks", CPU, "cpu", (), cpu_stacks),
    Check("overlay", "Names of binaries on overlayfs", CPU, "overlay", (), overlay),
]
