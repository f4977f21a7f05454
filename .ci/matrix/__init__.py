"""The recorder's checks on other kernels and accounts. `.ci/kernels` runs them.

`debian` and `kernels` fetch a system, and `image` adds the program, the C files in `workload` and the script
that `plan` writes. `qemu` boots that. The guest only records, since emulation is slow: `checks` judges its
traces on the host, and `accounts` says which checks must hold for whom.
"""
