"""The reference pages, from the program's help and its own description of its views."""

import json
import os
import re
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from links import anchor

GENERATED = (
    "<!-- Written by docs/tools/manual.py from the program. Change the declarations, not this page. -->"
)
ENTRY = re.compile(r" {2,6}(\S.*?)(?: {2,}(.*))?")
UNGROUPED = ("Arguments", "Options")
# An option that this many commands have is described once.
SHARED_FROM = 3

Entry = tuple[str, str]


@dataclass
class Help:
    about: str
    usage: str
    sections: dict[str, list[Entry]] = field(default_factory=dict)


def ask(program: Path, *arguments: str, given: str = "") -> str:
    with tempfile.TemporaryDirectory() as home:
        # The user's own views and terminal must not show in the pages.
        plain = {"HOME": home, "PATH": os.defpath}
        return subprocess.check_output(
            ["tracewell", *arguments], executable=program, env=plain, input=given, text=True
        )


def parse_help(text: str) -> Help:
    about, _, rest = text.partition("\nUsage: ")
    usage, *lines = rest.splitlines()
    parsed = Help(" ".join(about.split()), usage)
    entries: list[Entry] = []
    for line in filter(str.strip, lines):
        if not line.startswith(" "):
            entries = parsed.sections.setdefault(line[:-1], []) if line.endswith(":") else []
        elif entry := ENTRY.fullmatch(line):
            entries.append((entry[1], entry[2] or ""))
        elif entries:
            name, meaning = entries[-1]
            words = " ".join(line.split())
            value = re.fullmatch(r"- ([\w-]+): (.*)", words)
            if words != "Possible values:":
                more = f"\n`{value[1]}`: {value[2]}" if value else f" {words}"
                entries[-1] = name, (meaning + more).strip()
    return parsed


def commands(program: Path, *path: str) -> Iterator[tuple[str, Help]]:
    described = parse_help(ask(program, *path, "--help"))
    if "Commands" not in described.sections:
        yield " ".join(path), described
    for name, _ in described.sections.get("Commands", []):
        if name != "help":
            yield from commands(program, *path, name)


def cell(text: str) -> str:
    """Only what is between backticks is taken as Markdown."""
    parts = text.strip().split("`")
    parts[::2] = [re.sub(r"([*<\\~$])", r"\\\1", part) for part in parts[::2]]
    return "`".join(parts).replace("|", r"\|").replace("\n", "<br>")


def table(heading: str, entries: Iterable[Entry]) -> list[str]:
    rows = [f"| {cell(f'`{name}`')} | {cell(meaning)} |" for name, meaning in entries]
    return ["\n".join([f"| {heading} | Meaning |", "|---|---|", *rows])] if rows else []


def link(heading: str) -> str:
    return f"[{heading}](#{anchor(heading)})"


def listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def commands_page(program: Path) -> list[str]:
    described = dict(commands(program))
    owners: defaultdict[tuple[str, Entry], list[str]] = defaultdict(list)
    for command, text in described.items():
        for heading, entries in text.sections.items():
            for entry in entries:
                if entry[0].startswith(("-", "<", "[")) and "--help" not in entry[0]:
                    owners[heading, entry].append(command)
    # Options under a heading of their own come as a group, and are shared if any two commands have them.
    groups: defaultdict[str, defaultdict[tuple[str, ...], list[Entry]]] = defaultdict(
        lambda: defaultdict(list)
    )
    own: defaultdict[str, list[Entry]] = defaultdict(list)
    for (heading, entry), users in owners.items():
        if len(users) >= (SHARED_FROM if heading in UNGROUPED else 2):
            groups["General" if heading in UNGROUPED else heading][tuple(users)].append(entry)
        else:
            for command in users:
                own[command].append(entry)

    page = [
        "# Command reference",
        "[Files, times, output and exit statuses](../input-and-output.md) are the same for all. "
        "`xperf`, `wpr`, `wpaexporter` and `perfview` take [those tools' command lines](../other-tools.md).",
        " · ".join(map(link, described)),
    ]
    for command, text in described.items():
        page += [f"## {command}", f"`{text.usage}`", f"{cell(text.about)}.", *table("Argument", own[command])]
        if shared := [name for name, sets in groups.items() if any(command in users for users in sets)]:
            page.append(f"Shared options: {', '.join(map(link, shared))}.")
    page.append("## Shared options")
    for heading, sets in groups.items():
        page.append(f"### {heading}")
        for users_of_all, entries in sets.items():
            page += [f"For {listed(users_of_all)}:", *table("Argument", entries)]
    return page


def views_page(program: Path) -> list[str]:
    any_trace = "main 1\n"
    views = json.loads(ask(program, "info", "-", "--format", "json", given=any_trace))["views"]
    questions = dict(parse_help(ask(program, "report", "--help")).sections["Views"])
    questions |= {view["name"]: view["question"] for view in views}
    rows = json.loads(ask(program, "sql", "select * from columns", "-", "--format", "json", given=any_trace))
    columns: defaultdict[str, list[Entry]] = defaultdict(list)
    for row in rows:
        columns[row["view"]].append((row["name"], row["description"]))

    page = [
        "# Views and columns",
        "Each view is a table for [`report`, `sql` and `stacks --source`](../tables.md). "
        "A column that is only named is described under the first view that has it with that meaning.",
        " · ".join(map(link, columns)),
    ]
    first: dict[Entry, str] = {}
    for view, entries in columns.items():
        earlier: defaultdict[str, list[str]] = defaultdict(list)
        for entry in entries:
            earlier[first.setdefault(entry, view)].append(entry[0])
        page += [f"## {view}", *([cell(questions[view])] if view in questions else [])]
        page += table("Column", (entry for entry in entries if first[entry] == view))
        earlier.pop(view, None)
        same = [f"{listed(names)} as in {link(other)}" for other, names in earlier.items()]
        twin = next(other for other in columns if columns[other] == entries)
        if same:
            page.append(f"Has {'; '.join(same) if twin == view else f'the columns of {link(twin)}'}.")
    return page


def pages(program: Path) -> dict[str, str]:
    parts = {"commands.md": commands_page(program), "views.md": views_page(program)}
    return {name: "\n\n".join([GENERATED, *page]) + "\n" for name, page in parts.items()}
