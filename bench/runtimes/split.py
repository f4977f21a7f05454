"""Spends its time 60/30/10 in a loop, a recursion and a call into C. Its argument is in seconds."""

import hashlib
import sys
import time

BLOCK = bytes(20_000)


def count(until: float) -> None:
    while time.thread_time() < until:
        for _ in range(5000):
            pass


def sixty(seconds: float) -> None:
    count(time.thread_time() + seconds)


def thirty(seconds: float, depth: int = 20) -> None:
    if depth > 0:
        thirty(seconds, depth - 1)
    else:
        count(time.thread_time() + seconds)


def ten(seconds: float) -> None:
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        hashlib.sha256(BLOCK)


def main(seconds: float) -> None:
    for _ in range(10):
        sixty(0.06 * seconds)
        thirty(0.03 * seconds)
        ten(0.01 * seconds)


main(float(sys.argv[1]))
