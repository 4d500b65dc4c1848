"""one_hot against zeros + scatter_, and one_hot_sum against the gather or scatter that avoids the one-hot."""

from collections.abc import Iterator
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
import torch

from ..case import Case, Function, Work, both_interfaces
from ..results import Tag
from .operands import Shape, dtype_name, leaf, random_tensor, shape_name


def one_hot_work(shape: Shape, depth: int, dtype: torch.dtype, axis: int, on: float = 1, off: float = 0) -> Work:
    axis %= len(shape) + 1
    result_shape = (*shape[:axis], depth, *shape[axis:])
    array_dtype = dtype_name(dtype)

    def eager(indices: torch.Tensor) -> torch.Tensor:
        return indices.new_full(result_shape, off, dtype=dtype).scatter_(axis, indices.unsqueeze(axis), on)

    def with_numpy(indices: np.ndarray) -> np.ndarray:
        # Not np.zeros: its pages stay unmapped, which leaves the cost to whoever reads them.
        result = np.full(result_shape, off, array_dtype)
        np.put_along_axis(result, np.expand_dims(indices, axis), on, axis)
        return result

    def with_jax(xp: ModuleType, indices: Any) -> Any:
        classes = xp.arange(depth, dtype="int32").reshape(depth, *[1] * (len(shape) - axis))
        return xp.where(xp.expand_dims(indices.astype("int32"), axis) == classes, on, off).astype(array_dtype)

    return Work(
        (torch.randint(depth, shape),),
        both_interfaces("one_hot", depth=depth, on_value=on, off_value=off, axis=axis, dtype=dtype),
        eager,
        array=lambda xp: with_numpy if xp is np else partial(with_jax, xp),
        onnx=lambda graph, indices: graph.OneHot(indices, [depth], np.array([off, on], array_dtype), axis=axis),
        tolerance=0,
    )


def one_hot_case(family: str, shape: Shape, depth: int, dtype: torch.dtype, axis: int = -1, **values: float) -> Case:
    name = f"{family}/{dtype_name(dtype)}.{shape_name(shape)}/depth{depth}.axis{axis}{'.smoothed' if values else ''}"
    return Case(name, partial(one_hot_work, shape, depth, dtype, axis, **values), [Tag.MEMORY_BOUND])


def _expert_load(tokens: int, experts: int) -> Work:
    def array(xp: ModuleType) -> Function:
        return partial(xp.bincount, **{"minlength" if xp is np else "length": experts})

    return Work(
        (torch.randint(experts, (tokens,)),),
        both_interfaces("one_hot_sum", depth=experts),
        partial(torch.bincount, minlength=experts),
        array=array,
        onnx=lambda graph, indices: graph.ScatterElements(
            np.zeros(experts, np.int64), indices, np.ones(tokens, np.int64), reduction="add"
        ),
        without=("inductor",),  # bincount's size depends on the data, so it stays the eager kernel
    )


def _codebook_sums(points: int, codes: int, width: int) -> Work:
    def with_numpy(indices: np.ndarray, x: np.ndarray) -> np.ndarray:
        sums = np.zeros(codes * width, np.float32)
        np.add.at(sums, (indices * width + np.arange(width)).ravel(), x.ravel())  # fast only in one dimension
        return sums.reshape(codes, width)

    def with_jax(xp: ModuleType, indices: Any, x: Any) -> Any:
        return xp.zeros((codes, width), "float32").at[indices[:, 0]].add(x[:, 0])

    def onnx(graph: Any, indices: Any, x: Any) -> Any:
        # Not ScatterND: on several threads it loses updates to a repeated index.
        zeros, rows = np.zeros((codes, width), np.float32), graph.Expand(indices, [points, width])
        return graph.ScatterElements(zeros, rows, graph.Squeeze(x, [1]), reduction="add")

    ours = both_interfaces("one_hot_sum", axis=1, dim=[0])
    return Work(
        (torch.randint(codes, (points, 1)), random_tensor((points, 1, width))),
        {name: lambda indices, x, f=function: f(indices, codes, x) for name, function in ours.items()},
        lambda indices, x: x.new_zeros(codes, width).index_add_(0, indices[:, 0], x[:, 0]),
        array=lambda xp: with_numpy if xp is np else partial(with_jax, xp),
        onnx=onnx,
    )


def _overlaps(shape: Shape) -> Work:
    batch, classes, *spatial = shape

    def eager(labels: torch.Tensor, probabilities: torch.Tensor) -> torch.Tensor:
        chosen = probabilities.gather(1, labels[:, None])
        return probabilities.new_zeros(classes).index_add(0, labels.flatten(), chosen.flatten())

    ours = both_interfaces("one_hot_sum", axis=1)
    return Work(
        (torch.randint(classes, (batch, *spatial)), leaf(shape)),
        {name: lambda labels, x, f=function: f(labels, classes, x) for name, function in ours.items()},
        eager,
    )


def cases() -> Iterator[Case]:
    case = partial(one_hot_case, "one_hot")
    yield case((32,), 10, torch.int64)
    yield case((100_000,), 10, torch.int64)
    yield case((1024,), 1000, torch.float32, on=0.9, off=1e-4)
    yield case((4, 256, 256), 21, torch.float32, axis=1)
    yield case((2048,), 32_000, torch.float32)
    yield Case("one_hot_sum/expert_load/1M.depth64", partial(_expert_load, 1_000_000, 64))
    yield Case("one_hot_sum/codebook/16384x64.depth512", partial(_codebook_sums, 16_384, 512, 64))
    yield Case("one_hot_sum/overlaps.backward/4x21x128x128", partial(_overlaps, (4, 21, 128, 128)), [Tag.BACKWARD])
