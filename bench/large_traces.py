"""Writes Perfetto traces and flight recordings of about a given size.

Each repeats one stretch of events. Only its clock is set anew, so that writing takes little time.
"""

import struct
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, cycle
from pathlib import Path

from large_files import FUNCTIONS, STACKS, Writer, field, filled, text_of, varint

CPUS = 8
SWITCHES_IN_A_BUNDLE = 200
STEP_NS = 50_000
START_NS = 10**13
BOOTTIME = 6


def write(path: Path, size: int, parts: Iterable[bytes], head: bytes = b"") -> None:
    filled(path, size, map(text_of, parts), text_of(head))


def packet(*fields: bytes) -> bytes:
    return field(1, b"".join(fields) + field(3, 9999) + field(10, 2))


def tids(cpu: int) -> list[int]:
    """The threads that a CPU runs in turn, from the one that it has at the start of a bundle."""
    return [1000 + 50 * cpu + turn % 50 for turn in range(SWITCHES_IN_A_BUNDLE + 1)]


def process_tree() -> bytes:
    threads = (field(2, field(1, tid) + field(3, tid // 10 * 10)) for tid in range(1000, 1000 + 50 * CPUS))
    return packet(field(2, b"".join(threads)))


def plain_events(cpu: int) -> bytes:
    events = b""
    for turn, (old, new) in enumerate(zip(tids(cpu), tids(cpu)[1:], strict=False)):
        time = START_NS + turn * STEP_NS + cpu
        waking = field(1, b"RenderThread") + field(2, new) + field(3, 120) + field(5, cpu)
        leaving = field(1, b"Binder:582_E") + field(2, old) + field(3, 120) + field(4, 1)
        switch = leaving + field(5, b"RenderThread") + field(6, new) + field(7, 120)
        events += field(2, field(1, time) + field(2, old) + field(20, waking))
        events += field(2, field(1, time + 900) + field(2, old) + field(4, switch))
    return events


def compact_events(cpu: int) -> bytes:
    def column(number: int, values: Iterable[int]) -> bytes:
        return field(number, b"".join(map(varint, values)))

    nexts = tids(cpu)[1:]
    steps = [STEP_NS] * (len(nexts) - 1)
    columns = [column(1, [START_NS + cpu + 900, *steps]), column(7, [START_NS + cpu, *steps])]
    columns += [column(number, nexts) for number in (3, 8)]
    constant = {2: 1, 4: 120, 6: 0, 9: cpu, 10: 120, 11: 0, 12: 1}
    columns += [column(number, [value] * len(nexts)) for number, value in constant.items()]
    return field(4, field(5, b"RenderThread") + b"".join(columns))


def bundles(events: Sequence[bytes]) -> Iterator[bytes]:
    """Each is on ftrace's own clock, and says how far the boot clock is ahead of that."""
    for round_ in count(1):
        clock = field(5, 2) + field(6, 0) + field(7, round_ * SWITCHES_IN_A_BUNDLE * STEP_NS)
        yield b"".join(packet(field(1, field(1, cpu) + clock + own)) for cpu, own in enumerate(events))


def perfetto_scheduling(path: Path, size: int) -> None:
    write(path, size, bundles([plain_events(cpu) for cpu in range(CPUS)]), process_tree())


def perfetto_compact(path: Path, size: int) -> None:
    write(path, size, bundles([compact_events(cpu) for cpu in range(CPUS)]), process_tree())


def perfetto_tracks(path: Path, size: int) -> None:
    """As Chrome writes them, with each time counted from the one before."""
    own_clock = field(1, field(1, 64) + field(2, 0) + field(3, 1) + field(4, 1000))
    snapshot = field(6, field(1, field(1, BOOTTIME) + field(2, START_NS)) + own_clock)
    defaults = field(59, field(58, 64) + field(11, field(11, 1)))
    names = b"".join(
        field(2, field(1, at + 1) + field(2, name.encode())) for at, name in enumerate(FUNCTIONS)
    )
    head = packet(field(13, 1), snapshot, defaults, field(12, names))
    head += packet(field(60, field(1, 1) + field(4, field(1, 7) + field(2, 8))))

    def event(content: bytes) -> bytes:
        return packet(field(8, 12), field(13, 2), field(11, content + field(12, 9)))

    events = b"".join(
        b"".join(event(field(3, 1) + field(9, 1) + field(10, at + 1)) for at in stack)
        + event(field(9, 2)) * len(stack)
        for stack in STACKS
    )
    write(path, size, cycle([events]), head)


# Each class, whose id is its position plus 2, and its fields: `*` marks a constant and `[` an array.
CLASSES = {
    "long": "",
    "java.lang.String": "",
    "java.lang.Thread": "osThreadId:2",
    "java.lang.Class": "name:3",
    "jdk.types.Method": "type:*5 name:3",
    "jdk.types.StackFrame": "method:*6 lineNumber:2 bytecodeIndex:2 type:2",
    "jdk.types.StackTrace": "frames:[7",
    "jdk.ExecutionSample": "startTime:2 sampledThread:*4 stackTrace:*8 state:2",
    "jdk.ObjectAllocationSample": "startTime:2 eventThread:*4 stackTrace:*8 objectClass:*5 weight:2",
}
EVENTS_IN_A_CHUNK = 500_000


def numbers(*values: int) -> bytes:
    return b"".join(map(varint, values))


def java_text(text: str) -> bytes:
    return numbers(3, len(text)) + text.encode()


def java_event(body: bytes) -> bytes:
    if len(body) < 127:
        return varint(len(body) + 1) + body
    size = len(body) + 4
    return bytes([size & 127 | 128, size >> 7 & 127 | 128, size >> 14 & 127 | 128, size >> 21]) + body


def java_metadata() -> bytes:
    texts: dict[str, int] = {}

    def element(name: str, attributes: dict[str, str], children: Sequence[bytes] = ()) -> bytes:
        words = [name, *(word for pair in attributes.items() for word in pair)]
        first, *rest = (texts.setdefault(word, len(texts)) for word in words)
        return numbers(first, len(attributes), *rest, len(children)) + b"".join(children)

    def java_field(spelled: str) -> bytes:
        name, kind = spelled.split(":")
        marks = {"*": {"constantPool": "true"}, "[": {"dimension": "1"}}.get(kind[0], {})
        return element("field", {"name": name, "class": kind.lstrip("*["), **marks})

    classes = [
        element("class", {"name": name, "id": str(key)}, [java_field(own) for own in fields.split()])
        for key, (name, fields) in enumerate(CLASSES.items(), 2)
    ]
    root = element("root", {}, [element("metadata", {}, classes)])
    return java_event(numbers(0, 0, 0, 1, len(texts)) + b"".join(map(java_text, texts)) + root)


def java_constants() -> bytes:
    threads = numbers(4, CPUS) + b"".join(numbers(key, 100 + key) for key in range(CPUS))
    methods = b"".join(numbers(key, 1) + java_text(name) for key, name in enumerate(FUNCTIONS))
    stacks = b"".join(
        numbers(key, len(stack)) + b"".join(numbers(at, 40, 7, 1) for at in reversed(stack))
        for key, stack in enumerate(STACKS)
    )
    pools = [threads, numbers(5, 1, 1) + java_text("App")]
    pools += [numbers(6, len(FUNCTIONS)) + methods, numbers(8, len(STACKS)) + stacks]
    return java_event(numbers(1, 0, 0, 0, 0, len(pools)) + b"".join(pools))


def jfr(path: Path, size: int) -> None:
    """Four samples to each allocation, in chunks of about the JVM's size."""
    events = []
    for n in range(EVENTS_IN_A_CHUNK):
        common = numbers(START_NS + 10**5 * n, n % CPUS, n * 7 % len(STACKS))
        events.append(
            java_event(b"\x09" + common + b"\x01" if n % 5 else b"\x0a" + common + numbers(1, 2**19))
        )
    body, metadata = b"".join(events) + java_constants(), java_metadata()
    length_ns, metadata_offset = 10**5 * EVENTS_IN_A_CHUNK, 68 + len(body)

    def chunk(number: int) -> bytes:
        times = (17 * 10**17 + number * length_ns, length_ns, START_NS, 10**9)
        header = struct.pack(">HH7qI", 2, 1, metadata_offset + len(metadata), 0, metadata_offset, *times, 1)
        return b"FLR\0" + header + body + metadata

    write(path, size, map(chunk, count()))


WRITERS: dict[str, Writer] = {
    "Perfetto, scheduling": perfetto_scheduling,
    "Perfetto, compact scheduling": perfetto_compact,
    "Perfetto, track events": perfetto_tracks,
    "JFR": jfr,
}
