"""Blocked tensors. The peers work on the blocked storage too, and mask its padding by hand."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

import torchext

from ..case import Case, Work
from .operands import random_tensor, shape_name

SHAPE = (8, 60, 56, 56)
BATCH, CHANNELS, C0 = SHAPE[0], SHAPE[1], 16
PADDING = -CHANNELS % C0
LANES = (-1, 1, 1, C0)  # a vector of padded channels, as it broadcasts against the storage


def _blocked() -> "torchext.Blocked":
    return torchext.Blocked.pack(random_tensor(SHAPE))


def _maximum() -> Work:
    a, b = _blocked(), _blocked()
    return Work(
        (a.data, b.data),
        {"api": lambda *_: torchext.maximum(a, b).data},
        torch.maximum,
        array=lambda xp: xp.maximum,
        onnx=lambda graph, a, b: graph.Max(a, b),
    )


def _divide_channels() -> Work:
    """A divisor padded with ones keeps the padding zero."""
    x = _blocked()

    def onnx(graph: Any, data: Any, divisor: Any) -> Any:
        return graph.Div(data, graph.Reshape(graph.Pad(graph.Reshape(divisor, [-1]), [0, PADDING], 1.0), list(LANES)))

    def array(xp: Any, data: Any, divisor: Any) -> Any:
        return data / xp.concatenate([divisor.ravel(), np.ones(PADDING, np.float32)]).reshape(LANES)

    return Work(
        (x.data, random_tensor((CHANNELS, 1, 1))),
        {"api": lambda _, divisor: torchext.div(x, divisor).data},
        lambda data, divisor: data / F.pad(divisor.flatten(), (0, PADDING), value=1.0).view(LANES),
        array=lambda xp: partial(array, xp),
        onnx=onnx,
    )


def _spatial_mean() -> Work:
    x = _blocked()

    def mean(data: Any) -> Any:
        return data.mean((2, 3)).reshape(BATCH, -1)[:, :CHANNELS]

    def onnx(graph: Any, data: Any) -> Any:
        return graph.Slice(graph.Reshape(graph.ReduceMean(data, [2, 3]), [BATCH, -1]), [0], [CHANNELS], [1])

    return Work((x.data,), {"api": lambda _: x.mean((2, 3))}, mean, array=lambda xp: mean, onnx=onnx)


def cases() -> Iterator[Case]:
    for name, work in (("maximum", _maximum), ("div_by_channel", _divide_channels), ("spatial_mean", _spatial_mean)):
        yield Case(f"blocked/{name}/{shape_name(SHAPE)}", work)
