"""The project's speed targets, and how a run measures up to them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from statistics import geometric_mean

from .results import COPY, ONE_THREAD, PEERS, QUARTER, TORCH_PEERS, TWO_THREADS, WIDE, Result, Run, Tag

COPY_SHARE = 0.85
FRESH_OUTPUT_BYTES = 64_000_000
BEYOND_CACHE_BYTES = 128_000_000
IMPORT_SECONDS = 0.1
EAGER, INDUCTOR = ("eager",), ("inductor",)

Selector = Callable[[Result], bool]


@dataclass(frozen=True)
class Target:
    """A least ratio, for every case or for their geometric mean. The Python API's time is the one that counts."""

    group: str
    title: str
    applies: Selector
    against: Collection[str]
    goal: float | None  # None: reported, with no figure to reach
    mean: bool = False
    copy_rule: bool = False  # a case at 85% of a plain copy's speed has met the goal
    regime: str | None = None
    ratio: Callable[[Result], float | None] | None = None  # default: the speed-up over the fastest of `against`


@dataclass(frozen=True)
class Outcome:
    target: Target
    measured: float
    credited: float  # with the cases that the copy rule covers raised to the goal
    cases: int
    at_copy_speed: int  # cases that only the copy rule saves
    short: list[tuple[str, float]]  # cases below the goal, worst first
    missing_peers: list[str]

    @property
    def met(self) -> bool | None:
        return None if self.target.goal is None else self.credited >= self.target.goal * (1 - 1e-12)


def outcomes(run: Run) -> list[Outcome]:
    targets = CPU_TARGETS if run.device == "cpu" else CUDA_TARGETS
    evaluated = (_evaluate(target, run) for target in targets if target.regime in (None, run.regime))
    return [outcome for outcome in evaluated if outcome]


def _evaluate(target: Target, run: Run) -> Outcome | None:
    goal = target.goal or 0
    measured, credited = {}, {}
    for result in filter(target.applies, run.results):
        ratio = target.ratio(result) if target.ratio else result.speedup(target.against)
        if ratio is not None:
            at_copy_speed = target.copy_rule and not result.disturbed and (result.speedup([COPY]) or 0) >= COPY_SHARE
            measured[result.name] = ratio
            credited[result.name] = max(ratio, goal) if at_copy_speed else ratio
    if not measured:
        return None
    combine = geometric_mean if target.mean else min
    return Outcome(
        target,
        combine(measured.values()),
        combine(credited.values()),
        cases=len(measured),
        at_copy_speed=sum(credited[name] > ratio for name, ratio in measured.items()),
        short=sorted(((name, ratio) for name, ratio in credited.items() if ratio < goal), key=lambda case: case[1]),
        missing_peers=[peer for peer in target.against if peer in PEERS and peer not in run.peers],
    )


def _family(*families: str) -> Selector:
    return lambda result: result.family in families


def _large(tag: Tag) -> Selector:
    return lambda result: tag in result.tags and result.elements >= 100_000


_core = _family("elementwise", "backward", "sum_to_shape", "one_hot", "nc1hwc0")
_layout = _family("nc1hwc0", "layout")


def _mid_sized_comparison(result: Result) -> bool:
    return Tag.FLOAT32_COMPARISON in result.tags and 100_000 <= result.elements <= 1 << 20


def _broadcast_backward(result: Result) -> bool:
    return Tag.BACKWARD in result.tags and Tag.BROADCAST in result.tags and not result.small


def _large_fresh_output(result: Result) -> bool:
    large = result.output_bytes >= max(FRESH_OUTPUT_BYTES, result.largest_input_bytes)
    return large and _core(result) and Tag.BACKWARD not in result.tags


def _beyond_cache(result: Result) -> bool:
    return Tag.MEMORY_BOUND in result.tags and result.moved_bytes >= BEYOND_CACHE_BYTES


def _small_built_in(backward: bool) -> Selector:
    return lambda result: result.small and Tag.BUILT_IN in result.tags and (Tag.BACKWARD in result.tags) == backward


def _any(result: Result) -> bool:
    return True


def _two_thread_gain(result: Result) -> float | None:
    return result.seconds[ONE_THREAD] / result.seconds[TWO_THREADS] if ONE_THREAD in result.seconds else None


def _linearity(result: Result) -> float | None:
    quarter = result.speedup([QUARTER])
    return quarter and 4 * quarter


def _import_headroom(result: Result) -> float | None:
    return IMPORT_SECONDS / result.seconds["api"] if result.seconds else None


def _core_target(title: str, applies: Selector, goal: float, **options: object) -> Target:
    return Target("core", title, applies, **{"against": TORCH_PEERS, "goal": goal, "copy_rule": True, **options})


CPU_TARGETS = (
    _core_target("float32 pow, 100k elements and up", _large(Tag.FLOAT32_POW), 4),
    _core_target("the same, exponents 2, 3, 0.5 and -1", _large(Tag.SHORTCUT_POW), 4),
    _core_target("float32 comparisons, 100k to 1M", _mid_sized_comparison, 3),
    _core_target("forward + backward, broadcast operand", _broadcast_backward, 2, mean=True),
    _core_target("NC1HWC0, both ways", _family("nc1hwc0"), 2, mean=True),
    _core_target("one_hot against zeros + scatter_", _family("one_hot"), 2, mean=True),
    _core_target("a fresh output of 64 MB or more", _large_fresh_output, 3, regime="default"),
    _core_target("any case, 10k elements and up", lambda r: _core(r) and not r.small, 0.9),
    _core_target("any case under 10k elements", lambda r: _core(r) and r.small, 0.9, against=EAGER),
    Target("layouts", "every layout", _layout, TORCH_PEERS, 2, mean=True, copy_rule=True),
    Target("layouts", "every layout", _layout, TORCH_PEERS, 0.95, copy_rule=True),
    Target("layouts", "a cast against the wider type's conversion", _family("cast"), [WIDE], 1),
    Target("fused", "pairwise, GeM, Dice and MSE", _family("fused"), TORCH_PEERS, 2, mean=True),
    Target("fused", "pairwise, GeM, Dice and MSE", _family("fused"), TORCH_PEERS, 0.95),
    Target("fused", "quantized ops", _family("quantized"), TORCH_PEERS, 3),
    Target("compiled", "chains", _family("compiled"), INDUCTOR, 0.95),
    Target("compiled", "chains where pow dominates", lambda r: Tag.POW_DOMINATED in r.tags, INDUCTOR, 1.5),
    Target("overall", "the whole benchmark", _any, PEERS, 3, mean=True, regime="default"),
    Target("overall", "the whole benchmark, no page faults", _any, PEERS, 2, mean=True, regime="no-faults"),
    Target("overall", "any call, 10k elements and up", lambda r: not r.small and r.family != "cli", PEERS, 0.95),
    Target("overall", "the command line, start-up included", _family("cli"), PEERS, 0.95),
    Target("overall", "memory-bound, beyond the cache", _beyond_cache, [COPY], COPY_SHARE),
    Target("overall", "float32 pow", _large(Tag.FLOAT32_POW), EAGER, 4),
    Target("overall", "float32 pow", _large(Tag.FLOAT32_POW), ["numpy"], 2),
    Target("overall", "float16, bfloat16 and float64 pow", _large(Tag.OTHER_FLOAT_POW), EAGER, 3),
    Target("overall", "small forward: at most 1.1x the time", _small_built_in(False), EAGER, 1 / 1.1),
    Target("overall", "small forward + backward: the same", _small_built_in(True), EAGER, 1 / 1.1),
    Target("overall", "import torchext", _family("import"), ["100 ms"], 1, ratio=_import_headroom),
    Target("overall", "two threads, compute-bound", _family("scaling"), [ONE_THREAD], 1.8, ratio=_two_thread_gain),
    Target("overall", "speed per element (1x is linear)", _family("scaling"), [QUARTER], None, ratio=_linearity),
)
CUDA_TARGETS = (
    Target("cuda", "memory-bound, beyond the cache", _beyond_cache, [COPY], COPY_SHARE),
    Target("cuda", "forward + backward, broadcast operand", _broadcast_backward, EAGER, 2),
    Target("cuda", "fused reductions", _family("fused"), EAGER, 2),
    Target("cuda", "any case", _any, INDUCTOR, 0.95),
)
