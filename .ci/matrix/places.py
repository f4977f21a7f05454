"""Where the sources are, and where things are kept between runs."""

import os
from pathlib import Path

SOURCES = Path(__file__).parent
CI_CACHE = Path(
    os.environ.get("TRACEWELL_CI_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tracewell-ci"
)
CACHE = CI_CACHE / "kernels"
