"""Runs a guide's `sh` blocks, in order and in one shell, in a copy of the example programs.

A block fails if a command does, or if it leaves out any text of a `<!-- prints: A | B -->` that follows it.
"""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

BLOCK = re.compile(r"^```sh\n(.*?)^```\n(?:<!-- prints: ([^\n]*) -->)?", re.MULTILINE | re.DOTALL)
END_OF_BLOCK = "-- end of block --"
# A recording of the machine then holds only the guide's processes, and none of them outlives it.
ISOLATED = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
PRELUDE = 'set -euo pipefail; sudo() { "$@"; }\n'
QUIET_DOTNET = {
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "1",
    "DOTNET_LTTNG": "0",
    "DOTNET_NOLOGO": "1",
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
}
PATIENCE_SECONDS = 300


class Failure(Exception):
    pass


def run_script(script: str, examples: Path, program: Path) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory(prefix="tracewell-guide-") as name:
        scratch = Path(name)
        # The database runs as another user.
        scratch.chmod(0o711)
        (scratch / "tracewell").symlink_to(program)
        shutil.copytree(examples, scratch / "examples")
        folders = {"TRACEWELL_CACHE": f"{name}/cache", "TRACEWELL_RUNTIME": f"{name}/run", "TMPDIR": name}
        return subprocess.run(
            [*ISOLATED, "bash", "-c", PRELUDE + script],
            cwd=scratch / "examples",
            env=os.environ | QUIET_DOTNET | folders | {"PATH": f"{name}:{os.environ['PATH']}"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=PATIENCE_SECONDS,
        )


def run(guide: Path, program: Path) -> str:
    """Gives the commands with what they printed."""
    blocks: list[tuple[str, str]] = BLOCK.findall(guide.read_text())
    if not blocks:
        raise Failure("it has no commands")
    script = "".join(f"{commands}echo '{END_OF_BLOCK}'\n" for commands, _ in blocks)
    outcome = run_script(script, guide.parent / "examples", program)
    outputs = outcome.stdout.split(END_OF_BLOCK)
    steps = [
        f"{commands}\n{output.strip()}\n" for (commands, _), output in zip(blocks, outputs, strict=False)
    ]
    if outcome.returncode != 0:
        raise Failure(f"status {outcome.returncode} from\n{steps[-1]}")
    for (_, promised), output, step in zip(blocks, outputs, steps, strict=False):
        if missing := [text for text in promised.split(" | ") if text not in output]:
            raise Failure(f"{missing} not printed by\n{step}")
    return "\n".join(steps)
