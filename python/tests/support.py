import json
import subprocess
from pathlib import Path

import tracewell

# It has rows in every stored table of its release, and a value in every column.
EVERY_TABLE = Path(__file__).resolve().parents[2] / "crates/tracewell/tests/fixtures/format-1.twl"


def attempt(*arguments, **options):
    return subprocess.run([tracewell.program(), *arguments], capture_output=True, **options)


def run(*arguments):
    outcome = attempt(*arguments)
    assert outcome.returncode == 0, outcome.stderr.decode()
    return outcome.stdout


def as_json(*arguments):
    return json.loads(run(*arguments, "--format", "json"))


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return name


def with_events(name, fields):
    """A trace with an event for each of these objects."""
    events = [
        {"ph": "i", "name": "tick", "pid": 1, "tid": 1, "ts": number, "args": own}
        for number, own in enumerate(fields)
    ]
    return write(name, json.dumps({"traceEvents": events}))


def small_set():
    for build, cost in [(1, 1000), (2, 3000)]:
        for number in range(4):
            write(f"runs/build={build}/{number}.folded", f"main;parse {cost + number}\nmain;draw 500\n")
    run("fleet", "import", "runs", "-o", "set")
    return "set"
