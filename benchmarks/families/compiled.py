"""Chains of ops under torch.compile, written with torchext and with plain torch.

Each chain takes the module that supplies its ops, so both versions are the same code.
"""

from collections.abc import Callable, Iterator
from functools import partial
from types import ModuleType
from typing import Any

import torch
import torch.nn.functional as F

import torchext

from ..case import Case, Function, Work
from ..results import Tag
from .operands import leaf, random_tensor

SMOOTHING = 0.1


def _relu_maximum_array(ops: ModuleType, x: Any, w: Any, b: Any) -> Any:
    return ops.maximum(x * w, b).clip(0) + 1


def _relu_maximum(ops: ModuleType, x: torch.Tensor, w: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return torch.relu(ops.maximum(x * w, b)) + 1


def _relu_maximum_onnx(graph: Any, x: Any, w: Any, b: Any) -> Any:
    return graph.Add(graph.Relu(graph.Max(graph.Mul(x, w), b)), 1)


def _tone_curve(ops: ModuleType, x: Any, gamma: Any) -> Any:
    return ops.pow(x * 0.9 + 0.05, gamma) * 255


def _tone_curve_onnx(graph: Any, x: Any, gamma: Any) -> Any:
    return graph.Mul(graph.Pow(graph.Add(graph.Mul(x, 0.9), 0.05), gamma), 255)


def _focal_loss(ops: ModuleType, logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    p = torch.sigmoid(logits)
    miss = p * (1 - targets) + (1 - p) * targets
    return (F.binary_cross_entropy_with_logits(logits, targets, reduction="none") * ops.pow(miss, 2.0)).mean()


def _box_iou(ops: ModuleType, a: Any, b: Any) -> Any:
    sides = (ops.minimum(a[:, None, 2:], b[:, 2:]) - ops.maximum(a[:, None, :2], b[:, :2])).clip(0)
    overlap = sides[..., 0] * sides[..., 1]
    area_a, area_b = ((box[:, 2] - box[:, 0]) * (box[:, 3] - box[:, 1]) for box in (a, b))
    divide = ops.div if ops is torchext else ops.divide
    return divide(overlap, area_a[:, None] + area_b - overlap)


def _box_iou_onnx(graph: Any, a: Any, b: Any) -> Any:
    def area(left: Any, top: Any, right: Any, bottom: Any) -> Any:
        return graph.Mul(graph.Relu(graph.Sub(right, left)), graph.Relu(graph.Sub(bottom, top)))

    rows = [graph.Gather(a, [side], axis=1) for side in range(4)]
    columns = [graph.Transpose(graph.Gather(b, [side], axis=1)) for side in range(4)]
    overlap = area(*map(graph.Max, rows[:2], columns[:2]), *map(graph.Min, rows[2:], columns[2:]))
    return graph.Div(overlap, graph.Sub(graph.Add(area(*rows), area(*columns)), overlap))


def _smoothed_loss(ops: ModuleType, logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    classes = logits.shape[1]
    off = SMOOTHING / classes
    if ops is torchext:
        targets = torchext.one_hot(labels, classes, 1 - SMOOTHING + off, off)
    else:
        targets = F.one_hot(labels, classes) * (1 - SMOOTHING) + off
    return -(targets * logits.log_softmax(1)).sum(1).mean()


def _boxes(count: int) -> torch.Tensor:
    corner = random_tensor((count, 2))
    return torch.cat([corner, corner + random_tensor((count, 2))], 1)


def _case(
    name: str,
    chain: Function,
    inputs: Callable[[], tuple[torch.Tensor, ...]],
    *tags: Tag,
    array: Function | None = None,
    onnx: Function | None = None,
) -> Case:
    def build() -> Work:
        return Work(
            inputs(),
            {"api": partial(chain, torchext)},
            partial(chain, torch),
            array=(lambda xp: partial(array, xp)) if array else None,
            onnx=onnx,
            compile_ours=True,
        )

    return Case(f"compiled/{name}", build, tags)


def cases() -> Iterator[Case]:
    def layer(make: Function) -> tuple[torch.Tensor, ...]:
        return make((1024, 1024), low=-2), make((1024,)), make((1024,), low=-2)

    def image(make: Function) -> tuple[torch.Tensor, ...]:
        return make((4, 3, 256, 256), low=0, high=1), make((3, 1, 1))

    def detections() -> tuple[torch.Tensor, ...]:
        return leaf((16_384, 80), low=-4, high=4), (torch.rand(16_384, 80) < 0.05).float()

    def classification() -> tuple[torch.Tensor, ...]:
        return leaf((1024, 1000), low=-4, high=4), torch.randint(1000, (1024,))

    yield _case(
        "relu_maximum", _relu_maximum, partial(layer, random_tensor), array=_relu_maximum_array, onnx=_relu_maximum_onnx
    )
    yield _case("relu_maximum.backward", _relu_maximum, partial(layer, leaf), Tag.BACKWARD)
    yield _case("focal_loss.backward", _focal_loss, detections, Tag.BACKWARD)
    yield _case("box_iou", _box_iou, lambda: (_boxes(1000), _boxes(1000)), array=_box_iou, onnx=_box_iou_onnx)
    yield _case("smoothed_loss.backward", _smoothed_loss, classification, Tag.BACKWARD)
    yield _case(
        "tone_curve",
        _tone_curve,
        partial(image, random_tensor),
        Tag.POW_DOMINATED,
        array=_tone_curve,
        onnx=_tone_curve_onnx,
    )
    yield _case("tone_curve.backward", _tone_curve, partial(image, leaf), Tag.POW_DOMINATED, Tag.BACKWARD)
