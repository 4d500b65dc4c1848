"""What a run measured, and its JSON form. Reading it needs no torch."""

import json
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path

OURS = ("api", "ops")
TORCH_PEERS = ("eager", "inductor")
PEERS = (*TORCH_PEERS, "numpy", "jax", "onnxruntime", "onednn")
COPY = "copy"

# Asides that targets refer to.
WIDE = "uncast"
ONE_THREAD = "1-thread"
TWO_THREADS = "2-threads"
QUARTER = "quarter-size"

SMALL_ELEMENTS = 10_000


class Tag(StrEnum):
    """What a target needs to know of a case beyond its family and size."""

    FLOAT32_POW = "float32-pow"
    SHORTCUT_POW = "shortcut-pow"
    OTHER_FLOAT_POW = "other-float-pow"
    FLOAT32_COMPARISON = "float32-comparison"
    BUILT_IN = "built-in"  # the eager peer is a single torch op
    MEMORY_BOUND = "memory-bound"
    BACKWARD = "backward"
    BROADCAST = "broadcast"
    POW_DOMINATED = "pow-dominated"


@dataclass
class Result:
    name: str
    tags: list[str] = field(default_factory=list)
    elements: int = 0  # of the largest input or output
    moved_bytes: int = 0  # read + written
    output_bytes: int = 0
    largest_input_bytes: int = 0
    seconds: dict[str, float] = field(default_factory=dict)  # median of one call, by contender
    errors: dict[str, float] = field(default_factory=dict)  # largest relative error against float64
    disturbed: bool = False  # other programs took the cores while it was timed
    agreed: list[str] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)  # who raised or disagreed, and so was not timed

    @property
    def family(self) -> str:
        return self.name.partition("/")[0]

    @property
    def small(self) -> bool:
        return self.elements < SMALL_ELEMENTS

    def fastest(self, among: Collection[str] = PEERS) -> str | None:
        return min((name for name in among if name in self.seconds), key=self.seconds.__getitem__, default=None)

    def speedup(self, among: Collection[str] = PEERS) -> float | None:
        """How many times faster the Python API is than the fastest of `among`."""
        rival = self.fastest(among)
        if rival is None or "api" not in self.seconds:
            return None
        return self.seconds[rival] / self.seconds["api"]


@dataclass
class Run:
    command: str
    machine: dict[str, str]
    device: str
    regime: str
    threads: int
    peers: list[str]
    results: list[Result] = field(default_factory=list)

    def speedups_by_family(self) -> dict[str, list[float]]:
        speedups: dict[str, list[float]] = {}
        for result in self.results:
            if speedup := result.speedup():
                speedups.setdefault(result.family, []).append(speedup)
        return speedups

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @classmethod
    def load(cls, path: Path) -> "Run":
        fields = json.loads(path.read_text())
        return cls(**{**fields, "results": [Result(**result) for result in fields["results"]]})
