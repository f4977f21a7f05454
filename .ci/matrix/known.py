"""The known answers. The workload is compiled with each as a macro, so the two cannot disagree."""

# How often each step does its thing.
ROUNDS = 40

# Each kind of transfer has a size and a port of its own, by which its rows are found.
TCP_PORT = 4001
TCP_BYTES = 1001
UDP_PORT = 4002
UDP_BYTES = 502
RING_PORT = 4003
RING_BYTES = 703
FILE_BYTES = 77
MAPPED_BYTES = 57 << 12
# A block of 64 KiB or more is always recorded.
LEAKED_BYTES = 70_001
FREED_BYTES = 70_002
WRITTEN_BACK_BYTES = 1 << 20
PARENT_BYTES = 200 << 20

PAGE_BYTES = 4096
SOFT_FAULT_ADDRESS = 0x10_0000_0000
HARD_FAULT_ADDRESS = 0x11_0000_0000

DISK_PROCESSES = 4
# Requests lie this far apart, so that the kernel merges none.
DISK_STRIDE = 1 << 16

# A descriptor that is never open, and an argument that nothing else passes.
ODD_NUMBER = 4321
