"""Hands tensors to libraries that take NumPy arrays, and back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
import torch

from ..case import Operand
from .pytorch import Problem


def to_array(x: torch.Tensor) -> np.ndarray:
    if x.dtype == torch.bfloat16:
        return x.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return x.numpy()


def to_tensor(x: Any) -> torch.Tensor:
    array = np.require(x, requirements="W")
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


@dataclass(frozen=True)
class RowMajorProblem:
    """A problem for a library without strides.

    Its user holds a channels_last or transposed tensor as it lies in memory, and writes the transposition into the
    graph, where the compiler may cancel it. The output takes eager's order in memory.
    """

    problem: Problem

    @property
    def possible(self) -> bool:
        """Slices and expansions are views that such a library cannot be handed."""
        return all(_as_stored(x).is_contiguous() for x in self.problem.work.tensors)

    @property
    def arrays(self) -> list[np.ndarray]:
        return [to_array(_as_stored(x)) for x in self.problem.work.tensors]

    @property
    def output(self) -> np.ndarray:
        return to_array(_as_stored(self.problem.output))

    def trace(self, function: Any, transpose: Any, stored: Sequence[Any]) -> Any:
        """Applies `function` to the library's stand-ins for `arrays`, and to the numbers among the inputs."""
        remaining = iter(stored)

        def permuted(value: Any, order: list[int]) -> Any:
            return value if order == sorted(order) else transpose(value, order)

        def operand(x: Operand) -> Any:
            return permuted(next(remaining), _inverse(_memory_order(x))) if isinstance(x, torch.Tensor) else x

        return permuted(function(*map(operand, self.problem.work.inputs)), _memory_order(self.problem.output))

    def to_tensors(self, stored: Any) -> tuple[torch.Tensor]:
        return (to_tensor(stored).permute(_inverse(_memory_order(self.problem.output))),)


def _memory_order(x: torch.Tensor) -> list[int]:
    axes = range(x.ndim)
    return list(axes) if x.is_contiguous() else sorted(axes, key=x.stride, reverse=True)


def _as_stored(x: torch.Tensor) -> torch.Tensor:
    return x.permute(_memory_order(x))


def _inverse(order: list[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)
