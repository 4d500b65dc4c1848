"""What a benchmark case is: one computation, written once for each library."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from types import ModuleType
from typing import Any

import torch

import torchext

from .results import Tag

Function = Callable[..., Any]
Operand = torch.Tensor | int | float


@dataclass(frozen=True)
class Aside:
    """Timed in the same rounds for context. It is no peer, and its result need not agree."""

    function: Function
    inputs: tuple[Operand, ...] | None = None  # default: the case's own
    threads: int | None = None
    approximates: bool = False  # record its error, and ours, against float64


@dataclass(frozen=True)
class Work:
    """Inputs, and each library's function of them. The backward is timed too if an input requires a gradient."""

    inputs: tuple[Operand, ...]
    ours: Mapping[str, Function]  # "api", and "ops" where torch.ops has the same call
    eager: Function  # plain torch: the reference, and what Inductor compiles
    array: Callable[[ModuleType], Function] | None = None  # given numpy or jax.numpy
    onnx: Function | None = None  # of an OnnxGraph and the inputs
    nchw16c: bool = False  # the work unpacks float32 nChw16c, as oneDNN can
    compile_ours: bool = False
    without: Collection[str] = ()  # peers that sit this case out
    asides: Mapping[str, Aside] = field(default_factory=dict)
    tolerance: float | None = None  # absolute; by default relative, and set by the dtype

    @property
    def tensors(self) -> list[torch.Tensor]:
        return [x for x in self.inputs if isinstance(x, torch.Tensor)]

    @property
    def leaves(self) -> list[torch.Tensor]:
        return [x for x in self.tensors if x.requires_grad]


@dataclass(frozen=True)
class Stopwatch:
    """Work that has no peer and times itself."""

    seconds: Callable[[], float]


@dataclass(frozen=True)
class Case:
    name: str  # "family/what/shape"
    build: Callable[[], Work | Stopwatch]  # lazy, so that only one case's tensors exist at a time
    tags: Collection[Tag] = ()


def both_interfaces(name: str, **options: Any) -> dict[str, Function]:
    """An op through the Python API and through torch.ops."""
    return {
        "api": partial(getattr(torchext, name), **options),
        "ops": partial(getattr(torch.ops.torchext, name), **options),
    }
