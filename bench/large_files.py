"""Writes a file of about a given size in each format that is read.

Each holds some thousands of stacks, 10 to 30 deep, in as many samples as fill it.
"""

import json
import random
import struct
import subprocess
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from itertools import count, cycle, islice, pairwise
from pathlib import Path

from harness import Command, example

Writer = Callable[[Path, int], None]

FUNCTIONS = [f"app::module_{number % 40}::function_{number}" for number in range(500)]
RANDOM = random.Random(1)
# Outermost first, as positions in FUNCTIONS.
STACKS = [
    [RANDOM.randrange(min(3 * depth + 1, len(FUNCTIONS))) for depth in range(RANDOM.randint(10, 30))]
    for _ in range(4000)
]


def call_tree() -> tuple[list[tuple[int, int]], list[int]]:
    """The caller and the function of each node, of which 0 is the root, and the node of each stack."""
    ids = {(-1, 0): 0}
    leaves = []
    for stack in STACKS:
        node = 0
        for function in stack:
            node = ids.setdefault((node, function), len(ids))
        leaves.append(node)
    return list(ids), leaves


NODES, LEAVES = call_tree()


def filled(path: Path, size: int, parts: Iterable[str], head: str = "", tail: str = "") -> None:
    with path.open("w", encoding="latin-1", newline="") as file:
        size -= file.write(head)
        for part in parts:
            size -= file.write(part)
            if size <= 0:
                break
        file.write(tail)


def text_of(data: bytes) -> str:
    """What `filled` writes as these bytes."""
    return data.decode("latin-1")


def repeated(items: Iterable[object], times: int) -> str:
    """A JSON array that holds these items so many times."""
    return "[" + ",".join([",".join(map(str, items))] * max(times, 1)) + "]"


def write_json(path: Path, document: object, **arrays: str) -> None:
    """Each text in `document` that is the name of one of `arrays`, after a `$`, stands for that."""
    with path.open("w") as file:
        for position, part in enumerate(json.dumps(document).split('"$')):
            name, _, rest = part.partition('"')
            file.writelines([arrays[name], rest] if position else [part])


def folded(path: Path, size: int) -> None:
    filled(path, size, cycle(";".join(FUNCTIONS[at] for at in stack) + " 1\n" for stack in STACKS))


def perf_script(path: Path, size: int) -> None:
    chains = cycle(
        "".join(f"\t{0x1000 + 64 * at:x} {FUNCTIONS[at]}+0x1c (/opt/app)\n" for at in reversed(stack))
        for stack in STACKS
    )
    samples = (f"app 7/{7 + n % 8} [000] {9 + n / 1e3:.6f}: 1000000 cpu-clock:\n" for n in count())
    filled(path, size, (f"{sample}{chain}\n" for sample, chain in zip(samples, chains, strict=False)))


def perf_data(path: Path, size: int) -> None:
    """As `perf record -o -` writes it."""
    ip_tid_time_chain, user_marker = 0x27, 2**64 - 512
    attr = struct.pack("<IIQQQ", 1, 128, 0, 1_000_000, ip_tid_time_chain).ljust(128, b"\0")
    head = b"PERFILE2" + struct.pack("<QIHH", 16, 64, 0, 8 + len(attr)) + attr
    chains = cycle(
        struct.pack(f"<{len(stack) + 2}Q", len(stack) + 1, user_marker, *(64 + 64 * at for at in stack[::-1]))
        for stack in STACKS
    )
    samples = (
        text_of(struct.pack("<IHHQIIQ", 9, 2, 32 + len(chain), 64, 7, 7 + n % 8, 10**6 * (n + 1)) + chain)
        for n, chain in enumerate(chains)
    )
    filled(path, size, samples, text_of(head))


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def pprof(path: Path, size: int) -> None:
    tail = b"".join(field(6, text.encode()) for text in ["", "cpu", "nanoseconds", *FUNCTIONS])
    for key in range(1, len(FUNCTIONS) + 1):
        tail += field(5, field(1, key) + field(2, key + 2))
        tail += field(4, field(1, key) + field(4, field(1, key)))
    samples = b"".join(
        field(2, field(1, b"".join(varint(at + 1) for at in reversed(stack))) + field(2, varint(10**6)))
        for stack in STACKS
    )
    filled(path, size, cycle([text_of(samples)]), text_of(field(1, field(1, 1) + field(2, 2))), text_of(tail))


def perfview_xml(path: Path, size: int) -> None:
    frames = "".join(f'<Frame ID="{at}">{name}</Frame>\n' for at, name in enumerate(FUNCTIONS))
    stacks = "".join(
        f'<Stack ID="{node}" CallerID="{caller}" FrameID="{at}"/>\n'
        for node, (caller, at) in enumerate(NODES)
    )
    head = f"<StackWindow><StackSource><Frames>{frames}</Frames><Stacks>{stacks}</Stacks><Samples>\n"
    samples = (f'<Sample ID="{n}" Time="{n}.5" StackID="{leaf}"/>\n' for n, leaf in enumerate(cycle(LEAVES)))
    filled(path, size, samples, head, "</Samples></StackSource></StackWindow>")


def perfview_json(path: Path, size: int) -> None:
    stacks = cycle(json.dumps([FUNCTIONS[at] for at in reversed(stack)]) for stack in STACKS)
    samples = (f'{{"Time":{n},"Metric":1,"Stack":{stack}}},\n' for n, stack in enumerate(stacks))
    filled(path, size, samples, '{"StackSource":{"Samples":[', "{}]}}")


def chrome_events() -> Iterator[str]:
    for number, stack in enumerate(cycle(STACKS)):
        start, task = 1000 * number, f'"pid":7,"tid":{number % 8},"cat":"app"'
        yield "".join(
            f'{{"ph":"X",{task},"name":"{FUNCTIONS[at]}","ts":{start + depth},"dur":{900 - 2 * depth}}},\n'
            for depth, at in enumerate(stack)
        )
        for phase, time in zip("BEbeiC", range(start + 901, start + 907), strict=True):
            step = f'"name":"step","id":{number % 99},"args":{{"n":1}}'
            yield f'{{"ph":"{phase}",{task},{step},"ts":{time}}},\n'


def chrome(path: Path, size: int) -> None:
    filled(path, size, chrome_events(), '{"traceEvents":[', "{}]}")


def speedscope(path: Path, size: int) -> None:
    stacks = [json.dumps(stack, separators=(",", ":")) for stack in STACKS]
    times = size // sum(len(stack) + 3 for stack in stacks)
    profile = {"type": "sampled", "unit": "milliseconds", "samples": "$samples", "weights": "$weights"}
    document = {"shared": {"frames": [{"name": name} for name in FUNCTIONS]}, "profiles": [profile]}
    write_json(path, document, samples=repeated(stacks, times), weights=repeated([1] * len(stacks), times))


def cpuprofile(path: Path, size: int) -> None:
    nodes = [
        {"id": node, "callFrame": {"functionName": FUNCTIONS[at]}, **({"parent": caller} if node else {})}
        for node, (caller, at) in enumerate(NODES)
    ]
    # V8's samples come a little out of order.
    deltas = list(islice(cycle([1060, 990, 1010, 1200, -30, 1800]), len(LEAVES)))
    times = (size - len(json.dumps(nodes))) // len(repeated(LEAVES + deltas, 1))
    document = {"nodes": nodes, "startTime": 0, "samples": "$samples", "timeDeltas": "$deltas"}
    write_json(path, document, samples=repeated(LEAVES, times), deltas=repeated(deltas, times))


def firefox(path: Path, size: int) -> None:
    deltas = list(islice(cycle([1.002, 0.997, 1.013]), len(LEAVES)))
    times = size // len(repeated([*LEAVES, *deltas], 1))
    positions = list(range(len(FUNCTIONS)))
    thread = {
        "pid": "7",
        "tid": 7,
        "stringArray": FUNCTIONS,
        "funcTable": {"name": positions},
        "frameTable": {"func": positions},
        "stackTable": {
            "prefix": [caller if caller >= 0 else None for caller, _ in NODES],
            "frame": [at for _, at in NODES],
        },
        "samples": {"stack": "$stacks", "timeDeltas": "$deltas"},
    }
    document = {"meta": {}, "libs": [], "threads": [thread]}
    write_json(path, document, stacks=repeated(LEAVES, times), deltas=repeated(deltas, times))


def counter_log(path: Path, size: int) -> None:
    head = '"(PDH-CSV 4.0) (UTC)(0)"' + "".join(f',"\\\\host\\Process(p{n})\\% User Time"' for n in range(50))
    readings = ["".join(f',"{100 * RANDOM.random()}"' for _ in range(50)) for _ in range(100)]
    times = (datetime(2024, 1, 13) + timedelta(seconds=n) for n in count())
    rows = (f'\n"{time:%m/%d/%Y %H:%M:%S}.000"{row}' for time, row in zip(times, cycle(readings)))
    filled(path, size, rows, head, "\n")


def heapsnapshot(path: Path, size: int) -> None:
    """Each object refers to three of the first thousands, and the root to all of them."""
    block = range(5000)
    nodes = [f"0,{n % len(FUNCTIONS)},{1_000_001 + 2 * n},{16 + n % 90},3,0,0" for n in block]
    edges = [f"0,{n % 40},{7 * RANDOM.randrange(len(block))}" for n in block for _ in range(3)]
    times = size // (len(repeated(nodes + edges, 1)) + 13 * len(block))
    objects = times * len(block)
    meta = {
        "node_fields": ["type", "name", "id", "self_size", "edge_count", "trace_node_id", "detachedness"],
        "node_types": [["object", "synthetic"]],
        "edge_fields": ["type", "name_or_index", "to_node"],
        "edge_types": [["property", "element"]],
    }
    of_root = "".join(f"1,0,{7 * n}," for n in range(1, objects + 1))
    write_json(
        path,
        {"snapshot": {"meta": meta}, "nodes": "$nodes", "edges": "$edges", "strings": FUNCTIONS},
        nodes=f"[1,0,1,0,{objects},0,0," + repeated(nodes, times)[1:],
        edges=f"[{of_root}" + repeated(edges, times)[1:],
    )


def callgrind(path: Path, size: int) -> None:
    calls = (
        f"fn={FUNCTIONS[caller]}\n+1 5\ncfn={FUNCTIONS[callee]}\ncalls=1 3\n* 40\n"
        for stack in cycle(STACKS)
        for caller, callee in pairwise(sorted(set(stack)))
    )
    filled(path, size, calls, "events: Ir\n")


def dtrace(path: Path, size: int) -> None:
    stacks = ("".join(f"{'':14}app`{FUNCTIONS[at]}+0x1c\n" for at in reversed(stack)) for stack in STACKS)
    filled(path, size, cycle(f"\n{stack}{'':16}3\n" for stack in stacks))


def bpftrace(path: Path, size: int) -> None:
    stacks = ("".join(f"    {FUNCTIONS[at]}+28\n" for at in reversed(stack)) for stack in STACKS)
    filled(path, size, cycle(f"@[\n{stack}]: 3\n" for stack in stacks))


def pprof_text(path: Path, size: int) -> None:
    stacks = (" ".join(hex(0x401000 + 64 * at) for at in reversed(stack)) for stack in STACKS)
    samples = cycle(f"1: 64 [2: 128] @ {stack}\n" for stack in stacks)
    filled(path, size, samples, "heap profile: 1: 64 [2: 128] @ heap_v2/4096\n")


def instruments(path: Path, size: int) -> None:
    frames = "".join(f'<frame id="{at + 2}" name="{name}"/>' for at, name in enumerate(FUNCTIONS))
    stacks = ("".join(f'<frame ref="{at + 2}"/>' for at in reversed(stack)) for stack in STACKS)
    rows = (
        f'<row><sample-time id="{1000 + n}">{n}000000</sample-time><weight ref="1"/>'
        f"<backtrace>{stack}</backtrace></row>\n"
        for n, stack in enumerate(cycle(stacks))
    )
    head = f'<trace-query-result><row><weight id="1">1000000</weight>{frames}</row>'
    filled(path, size, rows, head, "</trace-query-result>")


def by_example(name: str, bytes_each: int, *more: str) -> Writer:
    def write(path: Path, size: int) -> None:
        command: Command = [example(name), path, str(size // bytes_each), *more]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    return write


WRITERS: dict[str, Writer] = {
    "ETL": by_example("generate", 10**6, "100000"),
    "nettrace": by_example("generate_nettrace", 65),
    "perf.data": perf_data,
    "perf script": perf_script,
    "folded": folded,
    "pprof": pprof,
    "PerfView XML": perfview_xml,
    "PerfView JSON": perfview_json,
    "Chrome": chrome,
    "speedscope": speedscope,
    "cpuprofile": cpuprofile,
    "Firefox": firefox,
    "callgrind": callgrind,
    "DTrace": dtrace,
    "bpftrace": bpftrace,
    "pprof's text": pprof_text,
    "Instruments": instruments,
    "counter log": counter_log,
    "heapsnapshot": heapsnapshot,
    "gcdump": by_example("heap", 21),
}
