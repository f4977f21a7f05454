"""Who records, and which checks must hold for whom."""

from dataclasses import dataclass

# The ones that docs/permissions.md tells users to give, and those for kernels before 5.11.
CAPABILITIES = "cap_bpf,cap_perfmon,cap_ipc_lock,cap_syslog+ep"
OLDER_CAPABILITIES = f"cap_sys_resource,{CAPABILITIES}"


@dataclass(frozen=True)
class Account:
    name: str
    user: str
    paranoid: int
    has_btf: bool = True
    has_capabilities: bool = False
    is_locked_down: bool = False


ACCOUNTS = [
    Account("root", "root", 3),
    Account("no-btf", "root", 3, has_btf=False),
    Account("setcap-2", "user", 2, has_capabilities=True),
    Account("setcap-3", "user", 3, has_capabilities=True),
    Account("user-2", "user", 2),
    Account("user-3", "user", 3),
    # Last, since nothing lifts it.
    Account("lockdown", "root", 3, is_locked_down=True),
]

FOR_ANYONE = {"cpu_stacks", "thread_time", "overlay", "doctor", "never_less"}
FROM_TRACEPOINTS = {"wakers", "syscalls", "files", "disk_none", "disk_deadline", "disk_bfq"}
# The kernel lets only root read tracefs and set probes.
ONLY_FOR_ROOT = {"tracepoint", "uprobe", "leaks"}


def is_expected(check: str, account: Account) -> bool:
    """The other checks are run too, for the table and for `doctor` and `never_less`."""
    match account.name:
        case "root":
            return True
        case "setcap-2":
            return check not in ONLY_FOR_ROOT
        case "no-btf":
            return check in FOR_ANYONE | FROM_TRACEPOINTS
        case _:
            return check in FOR_ANYONE


def without_capabilities(account: Account) -> Account:
    [plain] = [
        other
        for other in ACCOUNTS
        if (other.user, other.paranoid, other.has_capabilities) == (account.user, account.paranoid, False)
    ]
    return plain
