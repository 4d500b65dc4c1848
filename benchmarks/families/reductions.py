"""sum_to_shape, and the fused reductions, forward + backward."""

from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F

import torchext
import torchext.nn

from ..case import Aside, Case, Work, both_interfaces
from ..results import Tag
from .operands import Shape, leaf, random_tensor, shape_name


def _sum_to_shape(shape: Shape, target: Shape) -> Work:
    axes = tuple(axis for axis, extent in enumerate(target) if extent == 1)
    return Work(
        (random_tensor(shape),),
        both_interfaces("sum_to_shape", shape=target),
        lambda x: x.sum(axes, keepdim=True),
        array=lambda xp: lambda x: x.sum(axes, keepdims=True),
        onnx=lambda graph, x: graph.ReduceSum(x, list(axes)),
    )


def sum_to_shape_case(family: str, shape: Shape, target: Shape) -> Case:
    """`target` has the rank of `shape`, and at least one extent of 1."""
    name = f"{family}/{shape_name(shape)}-to-{shape_name(target)}"
    return Case(name, partial(_sum_to_shape, shape, target), [Tag.MEMORY_BOUND])


def pairwise(rows: int, columns: int, inner: int) -> Work:
    ours = both_interfaces("sum_of", dim=[-1])
    return Work(
        (leaf((rows, 1, inner)), leaf((columns, inner))),
        {name: partial(function, "squared_difference") for name, function in ours.items()},
        lambda a, b: (a - b).square().sum(-1),
        asides={"cdist": Aside(lambda a, b: torch.cdist(a.squeeze(1), b) ** 2, approximates=True)},
    )


def _gem(shape: Shape) -> Work:
    layer = torchext.nn.GeM()
    return Work(
        (leaf(shape, low=-0.5), layer.p),
        {"api": lambda x, p: layer(x)},
        lambda x, p: x.clamp(min=1e-6).pow(p).mean((2, 3)).pow(1 / p),
    )


def dice(shape: Shape) -> Work:
    batch, classes, *spatial = shape
    eps = 1e-5

    def eager(probabilities: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        probabilities = probabilities.flatten(2)
        truth = torch.zeros_like(probabilities).scatter_(1, labels.flatten(1)[:, None], 1.0)
        overlap = (probabilities * truth).sum(2)
        return (1 - (2 * overlap + eps) / (probabilities.sum(2) + truth.sum(2) + eps)).mean()

    inputs = (leaf(shape, low=0, high=2 / classes), torch.randint(classes, (batch, *spatial)))
    return Work(inputs, {"api": torchext.nn.DiceLoss(eps=eps)}, eager)


def _mean_squared_error(shape: Shape) -> Work:
    ours = both_interfaces("mean_of", dim=None)
    return Work(
        (leaf(shape), random_tensor(shape)),
        {name: partial(function, "squared_difference") for name, function in ours.items()},
        F.mse_loss,
    )


def cases() -> Iterator[Case]:
    yield sum_to_shape_case("sum_to_shape", (8, 64, 56, 56), (1, 64, 1, 1))
    yield sum_to_shape_case("sum_to_shape", (512, 512, 3), (1, 1, 3))
    yield sum_to_shape_case("sum_to_shape", (8192, 4096), (1, 4096))

    for points, inner in ((2048, 2), (1024, 16), (512, 64), (192, 512)):
        name = f"fused/pairwise/{points}x{points}.inner{inner}"
        yield Case(name, partial(pairwise, points, points, inner), [Tag.BACKWARD])
    for name, work, shape in (
        ("gem", _gem, (32, 2048, 7, 7)),
        ("dice", dice, (2, 16, 64, 64, 64)),
        ("mse", _mean_squared_error, (16, 3, 256, 256)),
    ):
        yield Case(f"fused/{name}/{shape_name(shape)}", partial(work, shape), [Tag.BACKWARD])
