"""Unpacks packages of any Debian release and architecture, and leaves this machine's apt as it is."""

import re
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from .places import CACHE


def own_source(label: str = "Debian") -> tuple[str, str]:
    """The mirror and the release that this machine installs from."""
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI) $(CODENAME)", f"Label: {label}"]
    sources = subprocess.check_output(query, text=True).split()
    if not sources:
        raise SystemExit(f"apt has no source labelled {label}. Add one, and run `apt-get update`.")
    return sources[0], sources[1].split("-")[0]


class Archive:
    def __init__(self, release: str, architecture: str) -> None:
        state = CACHE / "apt" / f"{release}-{architecture}"
        for folder in ("lists/partial", "none"):
            (state / folder).mkdir(parents=True, exist_ok=True)
        (state / "status").touch()
        keys = "/usr/share/keyrings/debian-archive-keyring.gpg"
        mirror, _ = own_source("Debian-Security" if release.endswith("-security") else "Debian")
        (state / "sources.list").write_text(f"deb [signed-by={keys}] {mirror} {release} main\n")
        settings = {
            "Dir::Etc::sourcelist": state / "sources.list",
            "Dir::Etc::sourceparts": state / "none",
            "Dir::State::lists": state / "lists",
            "Dir::State::status": state / "status",
            "Dir::Cache": state,
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "APT::Sandbox::User": "root",
        }
        self.options = [f"-o{name}={value}" for name, value in settings.items()]
        subprocess.run(["apt-get", *self.options, "-qq", "update"], check=True, timeout=600)

    def dependency(self, package: str, pattern: str) -> str:
        """The package that a metapackage stands for."""
        listing = subprocess.check_output(["apt-cache", *self.options, "depends", package], text=True)
        found = re.search(rf"Depends: ({pattern})", listing)
        if not found:
            raise SystemExit(f"{package} depends on nothing like {pattern}.")
        return found[1]

    def unpack(self, package: str, folder: Path, tar_options: Sequence[str] = ()) -> None:
        with tempfile.TemporaryDirectory() as downloads:
            download = ["apt-get", *self.options, "-qq", "download", package]
            subprocess.run(download, cwd=downloads, check=True, timeout=600)
            [deb] = Path(downloads).glob("*.deb")
            files = subprocess.check_output(["dpkg-deb", "--fsys-tarfile", deb])
        extract = ["tar", "-x", "--keep-directory-symlink", "-C", str(folder), *tar_options]
        subprocess.run(extract, input=files, check=True)
