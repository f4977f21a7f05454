"""Runs benchmarks beside their peers: all of them, or those named.

Each other module here that has `run(scratch)` is a benchmark.
"""

import argparse
import importlib
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent


def main() -> None:
    names = sorted(path.stem for path in HERE.glob("*.py") if "\ndef run(" in path.read_text())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(names))
    chosen: list[str] = parser.parse_args().names or names
    if unknown := set(chosen) - set(names):
        parser.error(f"no benchmark is called {', '.join(sorted(unknown))}")
    subprocess.run(["cargo", "build", "--release", "--bins", "--examples"], cwd=HERE.parent, check=True)
    for name in chosen:
        print(name, flush=True)
        with tempfile.TemporaryDirectory(prefix="tracewell-bench-") as scratch:
            importlib.import_module(name).run(Path(scratch))


if __name__ == "__main__":
    main()
