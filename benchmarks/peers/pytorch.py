"""Calls of torch functions, forward or forward + backward: ours, eager's and Inductor's."""

from functools import partial
from typing import Any

import torch

from ..case import Function, Operand, Work
from ..timing import Contender

COMPILE: dict[str, Any] = {"fullgraph": True, "dynamic": False}


class Problem:
    """A case's work, with the upstream gradient that everyone shares and eager's answer."""

    def __init__(self, work: Work) -> None:
        self.work = work
        self.output = work.eager(*work.inputs)
        self.upstream = torch.rand_like(self.output) + 0.5 if work.leaves else None
        gradients = torch.autograd.grad(self.output, work.leaves, self.upstream) if work.leaves else ()
        self.expected = (self.output, *gradients)

    def contender(
        self, function: Function, inputs: tuple[Operand, ...] | None = None, threads: int | None = None
    ) -> Contender:
        forward = partial(function, *(inputs or self.work.inputs))
        leaves, upstream, grad = self.work.leaves, self.upstream, torch.autograd.grad
        if not leaves:
            return Contender(forward, lambda output: (output,), threads=threads)

        def forward_and_backward() -> tuple[torch.Tensor, ...]:
            output = forward()
            return output, *grad(output, leaves, upstream)

        return Contender(forward_and_backward, tuple, threads=threads)


def eager(problem: Problem) -> Contender:
    return problem.contender(problem.work.eager)


def inductor(problem: Problem) -> Contender:
    compiled = problem.contender(torch.compile(problem.work.eager, **COMPILE))
    # torchext tags the cache with its build. Plain torch code does not depend on that, and stays cached without it.
    with torch.compiler.config.patch(cache_key_tag=""):
        compiled.call()
    return compiled
