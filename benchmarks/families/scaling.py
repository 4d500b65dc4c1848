"""How compute-bound ops scale with threads and with size."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import torch

from ..case import Aside, Case, Work
from ..results import ONE_THREAD, PEERS, QUARTER, TWO_THREADS
from .binary import binary_work
from .operands import TensorSpec
from .reductions import pairwise


def _scaled(build: Callable[[], Work]) -> Work:
    work = build()
    api = work.ours["api"]
    asides = {ONE_THREAD: Aside(api, threads=1), TWO_THREADS: Aside(api, threads=2)}
    if not work.leaves:
        asides[QUARTER] = Aside(api, inputs=tuple(x[: len(x) // 4] for x in work.tensors))
    return replace(work, ours={"api": api}, without=PEERS, asides=asides)


def cases() -> Iterator[Case]:
    for dtype in (torch.float32, torch.float64):
        x = TensorSpec((1_000_000,), dtype)
        yield Case(f"scaling/pow/{x}", partial(_scaled, partial(binary_work, "pow", x, x)))
    yield Case("scaling/pairwise.backward/512x512.inner64", partial(_scaled, partial(pairwise, 512, 512, 64)))
