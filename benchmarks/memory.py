"""Measures the peak extra memory of the fused reductions, and the bytes that a backward allocates."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from torch.profiler import ProfilerActivity, profile

from .case import Function, Work
from .families.binary import binary_work
from .families.operands import TensorSpec
from .families.reductions import dice, pairwise
from .settings import M_MMAP_THRESHOLD, mallopt, selection_parser

MB = 1e6
PAIRWISE_LIMIT = 200 * MB
DICE_SHAPE = (2, 32, 128, 128, 128)
# Less than a byte for each element of the backward cases, so that any temporary of their size exceeds it.
PARTIAL_SUMS_LIMIT = 8 * MB


@dataclass(frozen=True)
class Finding:
    text: str
    met: bool


def peak_extra_bytes(work: Work, function: Function) -> int:
    """The high-water mark of forward + backward above what was held before. The output and gradients count."""
    upstream = torch.ones_like(function(*work.inputs))

    def step() -> None:
        torch.autograd.grad(function(*work.inputs), work.leaves, upstream)

    step()  # loads code and starts threads
    return _peak_bytes(step, upstream.is_cuda)


def _peak_bytes(step: Callable[[], object], on_cuda: bool) -> int:
    if on_cuda:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        step()
        return torch.cuda.max_memory_allocated() - before
    # Resident memory, which also sees what bypasses torch's allocator.
    Path("/proc/self/clear_refs").write_text("5")
    before = _status_bytes("VmRSS")
    step()
    return _status_bytes("VmHWM") - before


def _status_bytes(field: str) -> int:
    (kibibytes,) = re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024


def backward_bytes(work: Work, function: Function) -> tuple[int, int]:
    """All that torch's allocator hands out during the backward, freed again or not, and the backward's peak."""
    output = function(*work.inputs)
    backward = partial(torch.autograd.grad, output, work.leaves, torch.ones_like(output), retain_graph=True)
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as recording:
        backward()
    events = recording.profiler.kineto_results.events()
    allocated = sum(event.nbytes() for event in events if event.name() == "[memory]" and event.nbytes() > 0)
    return allocated, _peak_bytes(backward, output.is_cuda)


def _pairwise() -> Finding:
    full, slice_of_it = pairwise(4096, 4096, 256), pairwise(128, 4096, 256)
    ours, eager = peak_extra_bytes(full, full.ours["api"]), peak_extra_bytes(slice_of_it, slice_of_it.eager)
    limit = f"limit {PAIRWISE_LIMIT / MB:.0f} MB"
    return Finding(
        f"{ours / MB:.0f} MB ({limit}); eager {eager / MB:.0f} MB for 1/32 of the rows", ours < PAIRWISE_LIMIT
    )


def _dice() -> Finding:
    work = dice(DICE_SHAPE)
    size = work.leaves[0].nbytes
    ours, eager = (peak_extra_bytes(work, function) for function in (work.ours["api"], work.eager))
    text = f"{ours / MB:.0f} MB = {ours / size:.2f} input sizes (limit: the gradient); eager {eager / size:.2f}"
    return Finding(text, ours < 1.2 * size)  # a bool one-hot would make it 1.25


def _backward(build: Callable[[], Work]) -> Finding:
    work = build()
    gradients = sum(x.nbytes for x in work.leaves)
    (allocated, peak), (eager, _) = (backward_bytes(work, function) for function in (work.ours["api"], work.eager))
    figures = {"gradients": gradients, "allocated": allocated, "peak": peak, "eager allocated": eager}
    text = ", ".join(f"{name} {count / MB:.1f} MB" for name, count in figures.items())
    return Finding(text, max(allocated, peak) - gradients <= PARTIAL_SUMS_LIMIT)


def _measurements() -> Iterator[tuple[str, Callable[[], Finding]]]:
    yield "peak/pairwise/4096x1x256,4096x256", _pairwise
    yield "peak/dice/2x32x128x128x128", _dice
    for name, a_shape, b_shape in (
        ("pow", (4096, 4096), (4096,)),
        ("pow", (4096, 4096), (4096, 4096)),
        ("maximum", (64, 64, 64, 64), (64, 1, 1)),
        ("minimum", (4096, 4096), ()),
        ("div", (4096, 4096), (4096, 1)),
        ("squared_difference", (2048, 1, 4), (2048, 4)),
    ):
        a, b = (TensorSpec(shape, requires_grad=True) for shape in (a_shape, b_shape))
        yield f"backward/{name}/{a},{b}", partial(_backward, partial(binary_work, name, a, b))


def main() -> int:
    parser = selection_parser("benchmarks.memory", __doc__)
    options = parser.parse_args()
    chosen = {name: measure for name, measure in _measurements() if options.pattern.search(name)}
    if not chosen:
        parser.error(f"no measurement matches {options.pattern.pattern!r}")
    mallopt(M_MMAP_THRESHOLD, 1 << 16)  # freed blocks go back to the system, so none is reused unseen
    os.environ["KINETO_LOG_LEVEL"] = "6"  # or the profiler announces each start and stop
    torch.set_default_device(options.device)
    all_met = True
    for name, measure in chosen.items():
        finding = measure()
        print(f"{name:<60} {'met' if finding.met else 'MISSED':<7}{finding.text}", flush=True)
        all_met &= finding.met
    return int(not all_met)


if __name__ == "__main__":
    raise SystemExit(main())
