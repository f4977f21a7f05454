"""Fails if files under a crate's `src` import each other in a circle: python3 .ci/circles.py crates/NAME...

A file depends on the file that defines each item which it names through `crate::`, `super::` or a module
of its own, however many re-exports lie between. Tests are left out, and so are the `$crate` paths of
a macro, which mean nothing until another file expands it.
"""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

Route = tuple[str, ...]
USE = re.compile(r"^ *(?:pub(?:\(\w+\))? )?use ([^;]+);", re.MULTILINE)
# An item, or a row type in the model's `table!`.
DEFINITION = re.compile(r"\b(?:struct|enum|trait|type|fn|const|static) (?!fn\b)(\w+)|(\w+) in \"")


def leaves(tree: str) -> Iterator[Route]:
    """The paths in a `use` tree."""
    outer: list[Route] = []
    path: Route = ()
    for token in [*re.findall(r"\w+|[{},*]", re.sub(r" as \w+", "", tree)), ","]:
        if token == "{":
            outer.append(path)
        elif token in ",}":
            if path != (outer[-1] if outer else ()):
                yield path[:-1] if path[-1] == "self" else path
            if token == "}":
                outer.pop()
            path = outer[-1] if outer else ()
        else:
            path = (*path, token)


class Crate:
    def __init__(self, source: Path) -> None:
        self.texts: dict[Route, str] = {}
        for file in source.rglob("*.rs"):
            parts = file.relative_to(source).with_suffix("").parts
            text = re.sub(r"//.*|\$crate(::\w+)+", "", file.read_text()).split("#[cfg(test)]\nmod tests {")[0]
            if parts[-1] != "tests":
                self.texts[parts[:-1] if parts[-1] in ("mod", "lib") else parts] = text
        # `use linux as system`: the first of several stands for them all.
        for alias in re.finditer(r"^use (\w+) as (\w+);", self.texts[()], re.MULTILINE):
            for module, text in self.texts.items():
                self.texts[module] = re.sub(rf"\b{alias[2]}(?=::|[,}};])", alias[1], text)
        self.uses = {
            module: [path for tree in USE.findall(text) for path in leaves(tree)]
            for module, text in self.texts.items()
        }
        # `pub use child::*` passes on what the child defines.
        for module in self.texts:
            for glob in [path for path in self.uses[module] if path[-1] == "*"]:
                if (target := self.home(module, glob[:-1])) is not None and (*module, glob[0]) in self.texts:
                    self.uses[module].remove(glob)
                    self.uses[module] += [(*glob[:-1], name) for name in self.defined(target)]

    def defined(self, module: Route) -> set[str]:
        return {item or row for item, row in DEFINITION.findall(self.texts[module])}

    def home(self, module: Route, path: Route) -> Route | None:
        """The module that defines what `path` means in `module`, if it is of this crate."""
        if not path:
            return module
        first, rest = path[0], path[1:]
        if first in ("crate", "super"):
            return self.inside(() if first == "crate" else module[:-1], rest)
        if (*module, first) in self.texts:
            return self.inside((*module, first), rest)
        imports = (use for use in self.uses[module] if use[-1] == first and use[0] != first)
        return next((self.home(module, use + rest) for use in imports), None)

    def inside(self, module: Route, path: Route) -> Route | None:
        is_passed_on = not path or path[0] == "super" or any(use[-1] == path[0] for use in self.uses[module])
        return self.home(module, path) if is_passed_on or (*module, path[0]) in self.texts else module

    def needs(self, module: Route) -> set[Route]:
        code = USE.sub("", self.texts[module])
        written = [tuple(path.split("::")) for path in re.findall(r"\b\w+(?:::\w+)+", code)]
        homes = {self.home(module, path) for path in self.uses[module] + written}
        return {home for home in homes if home is not None and home != module}


def main() -> None:
    for folder in sys.argv[1:]:
        crate = Crate(Path(folder) / "src")
        try:
            graphlib.TopologicalSorter({module: crate.needs(module) for module in crate.texts}).prepare()
        except graphlib.CycleError as error:
            sys.exit(f"{folder}: " + " <- ".join("::".join(module) or "lib" for module in error.args[1]))


if __name__ == "__main__":
    main()
