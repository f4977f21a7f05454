"""Who records, and which checks must hold for whom."""

from dataclasses import dataclass

# The ones that docs/recording.md tells users to give.
CAPABILITIES = "cap_bpf,cap_perfmon,cap_ipc_lock,cap_syslog+ep"


@dataclass(frozen=True)
class Account:
    name: str
    user: str
    paranoid: int
    has_btf: bool = True
    has_capabilities: bool = False


ACCOUNTS = [
    Account("root", "root", 3),
    Account("no-btf", "root", 3, has_btf=False),
    Account("setcap-2", "user", 2, has_capabilities=True),
    Account("setcap-3", "user", 3, has_capabilities=True),
    Account("user-2", "user", 2),
    Account("user-3", "user", 3),
]

FOR_ANYONE = {"cpu_stacks", "thread_time", "overlay", "doctor", "never_less"}
FROM_TRACEPOINTS = {"wakers", "syscalls", "files", "disk_none", "disk_deadline", "disk_bfq"}

# None stands for every check. The others are run too, for the table and for `doctor` and `never_less`.
EXPECTED: dict[str, set[str] | None] = {
    "root": None,
    "no-btf": FOR_ANYONE | FROM_TRACEPOINTS,
    "setcap-2": None,
    "setcap-3": FOR_ANYONE,
    "user-2": FOR_ANYONE,
    "user-3": FOR_ANYONE,
}


def is_expected(check: str, account: Account) -> bool:
    expected = EXPECTED[account.name]
    return expected is None or check in expected


def without_capabilities(account: Account) -> Account:
    [plain] = [
        other
        for other in ACCOUNTS
        if (other.user, other.paranoid, other.has_capabilities) == (account.user, account.paranoid, False)
    ]
    return plain
