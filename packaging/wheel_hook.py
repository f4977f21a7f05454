"""Puts the program in the wheel.

`TRACEWELL_WHEEL_PROGRAM` names one that is compiled already, and `TRACEWELL_WHEEL_PLATFORM` says where it
runs. Without them, it is compiled for this machine.
"""

import json
import os
import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def compile_program(root: str) -> Path:
    if shutil.which("cargo") is None:
        raise RuntimeError("building from source needs Rust; see docs/installing.md, or install a wheel")
    command = ["cargo", "build", "--locked", "--release", "-p", "tracewell"]
    messages = subprocess.check_output([*command, "--message-format=json-render-diagnostics"], cwd=root)
    programs = (json.loads(line).get("executable") for line in messages.splitlines())
    return Path(next(filter(None, programs)))


class ProgramHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        program = Path(os.environ.get("TRACEWELL_WHEEL_PROGRAM") or compile_program(self.root)).resolve()
        platform = os.environ.get("TRACEWELL_WHEEL_PLATFORM") or sysconfig.get_platform()
        name = "tracewell.exe" if platform.startswith("win") else "tracewell"
        build_data["shared_scripts"] = {str(program): name}
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + platform.replace("-", "_").replace(".", "_")
