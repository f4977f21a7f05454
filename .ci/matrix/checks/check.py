"""What a check is."""

from collections.abc import Callable
from dataclasses import dataclass

from ..evidence import Evidence
from ..recordings import Recording


@dataclass(frozen=True)
class Check:
    name: str
    # Its row in the manual's table.
    feature: str
    recording: Recording
    # The part of the workload, and the flags, that it needs in that recording.
    step: str
    flags: tuple[str, ...]
    # Raises `Mismatch`.
    judge: Callable[[Evidence], None]
    only_on: str | None = None
