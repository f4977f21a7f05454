"""Boots a guest, with no network, and brings its results out."""

import subprocess
import tempfile
from pathlib import Path

from . import image
from .kernels import Kernel, fetch_kernel

DISKS = ["results", "scratch", "none", "mq-deadline", "bfq"]
DISK_BYTES = 512 << 20
SECONDS_FOR_A_BOOT = 3600


def make_disks(folder: Path) -> list[str]:
    options = []
    for name in DISKS:
        with open(folder / name, "wb") as disk:
            disk.truncate(DISK_BYTES)
        options += ["-drive", f"file={folder / name},id={name},if=none,format=raw,cache=unsafe"]
        options += ["-device", f"nvme,drive={name},serial={name}"]
    # Left to the kernel, the tables of inodes would be written during the recordings.
    layout = ["-t", "ext4", "-b", "4096", "-E", "lazy_itable_init=0"]
    subprocess.run(["mke2fs", "-q", *layout, folder / "scratch"], check=True)
    return options


def boot(kernel: Kernel, program: Path, plan: str, results: Path) -> None:
    architecture = kernel.architecture
    [vmlinuz] = fetch_kernel(kernel).glob("boot/vmlinuz-*")
    console = results / "console"
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        command = [
            *("timeout", "--foreground", str(SECONDS_FOR_A_BOOT), f"qemu-system-{architecture.name}"),
            *architecture.machine,
            # With a thread for each CPU, QEMU can run an old copy of code that the kernel has just patched.
            *("-accel", "tcg,thread=single"),
            *("-smp", "2", "-m", "2048", "-nic", "none", "-nodefaults", "-no-reboot"),
            *("-display", "none", "-serial", f"file:{console}"),
            *("-kernel", str(vmlinuz), "-initrd", str(image.build(kernel, program, plan, folder))),
            *("-append", f"console={architecture.console} quiet panic=-1"),
            *make_disks(folder),
        ]
        status = subprocess.run(command, stdin=subprocess.DEVNULL).returncode
        subprocess.run(
            ["tar", "-x", "-m", "--no-same-owner", "-f", folder / "results", "-C", results], check=True
        )
    if status != 0 or not (results / "dmesg").exists():
        raise SystemExit(f"The guest of {kernel.name} did not finish. See {console}")
