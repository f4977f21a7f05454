"""Writes a provider's built-in layouts from a manifest that PerfView dumped.

    python3 crates/etl/tools/layouts.py MANIFEST > crates/etl/src/schemas/layouts/generated/NAME.txt

It takes ids, names and types, and no text. Such a dump has lost its fixed lengths and the members of its
structs. So an event that shows either gets only its name, and the reader uses a layout only on a payload
that it fits exactly.
"""

import re
import sys
import textwrap
from pathlib import Path

Attributes = dict[str, str]

WIDTH = 116
# In the order of TDH_IN_TYPE, which counts from 1.
TYPES = {
    "UnicodeString": "wstr",
    "AnsiString": "str",
    "Int8": "i8",
    "UInt8": "u8",
    "Int16": "i16",
    "UInt16": "u16",
    "Int32": "i32",
    "UInt32": "u32",
    "Int64": "i64",
    "UInt64": "u64",
    "Float": "f32",
    "Double": "f64",
    "Boolean": "b32",
    "Binary": "bytes",
    "GUID": "guid",
    "Pointer": "ptr",
    "FILETIME": "time",
    "SYSTEMTIME": "systemtime",
    "SID": "sid",
    "HexInt32": "x32",
    "HexInt64": "x64",
}
SOCKET = re.compile(r"SockAddr|^(Local|Remote)Addr(ess)?$")


def elements(text: str, name: str) -> list[Attributes]:
    """Dumps are not all well-formed XML, but each element has a line of its own."""
    return [dict(re.findall(r'(\w+)="([^"]*)"', line)) for line in re.findall(rf"<{name} (.*)", text)]


def word(name: str) -> str:
    return re.sub(r"\W", "", name, flags=re.ASCII)


def field(data: Attributes, siblings: list[Attributes]) -> str | None:
    in_type = data["inType"].removeprefix("win:")
    if in_type not in TYPES or (in_type == "Binary" and "length" not in data):
        return None
    # A struct's type is dumped as the place of its first member, which follows the last field.
    if "count" in data and list(TYPES).index(in_type) + 1 == len(siblings):
        return None
    earlier = [sibling["name"] for sibling in siblings[: siblings.index(data)]]
    if any(data[amount] not in earlier for amount in ("length", "count") if amount in data):
        return None
    kind = "socket" if in_type == "Binary" and SOCKET.search(data["name"]) else TYPES[in_type]
    length = f"({word(data['length'])})" if "length" in data else ""
    count = f"[{word(data['count'])}]" if "count" in data else ""
    return f"{word(data['name'])}:{kind}{length}{count}"


def fields(template: str) -> list[str]:
    siblings = elements(template, "data")
    words = [field(data, siblings) for data in siblings]
    return [] if None in words else [each for each in words if each]


def name_of(event: Attributes) -> str:
    task = event.get("task", "task_0")
    opcode = event.get("opcode", "").removeprefix("win:")
    if task.startswith("task_") or task == "None":
        return "_"
    parts = [task] if opcode in ("", "Info") or opcode.startswith("opcode_") else [task, opcode]
    return "/".join(re.sub(r"[\s,/]", "", part) for part in parts)


def of_all_versions(versions: dict[int, list[str]]) -> str:
    """Each version holds until the next. A field that all later ones keep in its place is written once."""
    numbers = sorted(versions)
    words = []
    kept = 0
    for place, number in enumerate(numbers):
        own = versions[number]
        later = [versions[other] for other in numbers[place + 1 :]]
        for position in range(kept, len(own)):
            if all(other[: position + 1] == own[: position + 1] for other in later):
                words.append(own[position] + (f"@{number}" if number else ""))
                kept = position + 1
            else:
                words.append(f"{own[position]}@{number}..{numbers[place + 1] - 1}")
    return " ".join(words)


def main() -> None:
    text = Path(sys.argv[1]).read_text(encoding="utf-8")
    templates = dict(re.findall(r'<template tid="([^"]*)">(.*?)</template>', text, re.DOTALL))
    names: dict[int, str] = {}
    versions: dict[int, dict[int, list[str]]] = {}
    for event in elements(text, "event"):
        number = int(event["value"])
        own = fields(templates.get(event.get("template", ""), ""))
        versions.setdefault(number, {}).setdefault(int(event["version"]), own)
        if names.get(number, "_") == "_":
            names[number] = name_of(event)

    sharing: dict[str, list[str]] = {}
    for number, name in names.items():
        layout = of_all_versions(versions[number])
        if layout or name != "_":
            sharing.setdefault(layout, []).append(f"{number}\0{name}")

    provider = elements(text, "provider")[0]
    print("# Written by crates/etl/tools/layouts.py. To correct an event, describe it in the folder above.")
    print(f"provider {provider['guid'].strip('{}')} {provider['name']}\n")
    for layout, events in sharing.items():
        for indent, words in (("", ", ".join(events)), ("    ", layout)):
            for line in textwrap.wrap(words, WIDTH, break_long_words=False, break_on_hyphens=False):
                print(indent + line.replace("\0", " "))


if __name__ == "__main__":
    main()
