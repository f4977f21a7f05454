"""The commands that a guest runs. Checks share them, since the recorder is slow to start under emulation."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recording:
    name: str
    # The program's arguments. {flags} and {steps} are those that the chosen checks need.
    arguments: str
    # Shell commands: for the account before the program, and for root around the whole.
    prepare: str = ""
    before: str = ""
    after: str = ""


# At the usual rate, an emulated CPU would do little but take samples.
CPU = Recording("cpu", "record --hz 250 -- workload {steps}")
WAITS = Recording("waits", "record --preset waits --hz 250 -- workload {steps}")
# A slow guest must lose nothing, so the buffer can hold all that the workload does.
EVENTS = Recording("events", "record --on {flags} --stacks {flags} --buffer 256M -- workload {steps}")
# A provider that cannot be set up stops the recording, so each has its own.
TRACEPOINT = Recording(
    "tracepoint", "record --provider 'syscalls:sys_enter_fchdir;stacks' -- workload {steps}"
)
UPROBE = Recording("uprobe", "record --provider 'uprobe:/bin/workload:probe_me;stacks' -- workload {steps}")
ATTACHED = Recording(
    "attached",
    "record --preset waits --pid $(cat pid) --duration 1",
    prepare="workload {steps} >pid",
)
MACHINE = Recording(
    "machine",
    "record --all --hz 250 --on {flags} --stacks DISK_IO --buffer 64M -- workload {steps}",
    before="echo 0 >/sys/devices/system/cpu/cpu1/online",
    after="echo 1 >/sys/devices/system/cpu/cpu1/online",
)
DOCTOR = Recording("doctor", "doctor --format json")
