"""Writes the manual's reference pages from the program, or checks the whole manual against it."""

import argparse
import difflib
import sys
from collections.abc import Iterator
from pathlib import Path

import guides
import links
import reference

DOCS = Path(__file__).resolve().parent.parent
ROOT = DOCS.parent


def problems(program: Path) -> Iterator[str]:
    for name, text in reference.pages(program).items():
        page = DOCS / "reference" / name
        if changes := list(difflib.unified_diff(page.read_text().splitlines(), text.splitlines(), n=0)):
            shown = "\n".join(line.rstrip() for line in changes[2:])
            yield f"{page.relative_to(ROOT)} is stale; run this script without --check:\n{shown}"
    for page in sorted([*ROOT.glob("*.md"), *DOCS.rglob("*.md")]):
        yield from (f"{page.relative_to(ROOT)}: {link} leads nowhere" for link in links.broken(page))
    for guide in sorted(DOCS.glob("guides/*.md")):
        try:
            guides.run(guide, program)
        except guides.Failure as failure:
            yield f"{guide.relative_to(ROOT)}: {failure}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="a built tracewell, with the viewer")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument(
        "--check",
        action="store_true",
        help="fail on a stale reference, a broken link or a guide that does not run; "
        "needs root, make, a C compiler and the .NET SDK",
    )
    mode.add_argument("--show", type=Path, metavar="GUIDE", help="run one guide, and print its output")
    arguments = parser.parse_args()
    program = arguments.program.resolve()
    if arguments.check:
        sys.exit("\n".join(problems(program)) or 0)
    elif arguments.show:
        try:
            print(guides.run(arguments.show, program))
        except guides.Failure as failure:
            sys.exit(str(failure))
    else:
        for name, text in reference.pages(program).items():
            (DOCS / "reference" / name).write_text(text)


if __name__ == "__main__":
    main()
