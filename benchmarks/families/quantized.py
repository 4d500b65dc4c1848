"""Quantized ops against dequantize + op + quantize."""

from collections.abc import Iterator
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
import torch

import torchext.quantized

from ..case import Case, Work
from .binary import COMPARISONS, OPS
from .operands import Shape, dtype_name, shape_name

A_Q, B_Q, OUT_Q = (0.021, 100), (0.017, 90), (0.033, 20)


def _work(name: str, dtype: torch.dtype, a_shape: Shape, b_shape: Shape) -> Work:
    op, limits = OPS[name], torch.iinfo(dtype)
    out_q = () if name in COMPARISONS else (OUT_Q,)
    api, dispatcher_op = getattr(torchext.quantized, name), getattr(torch.ops.torchext, f"quantized_{name}")
    flat_out_q = OUT_Q if out_q else ()
    out_scale, out_zero = OUT_Q

    def eager(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        real = op.eager(*(x.float().sub_(zero).mul_(scale) for x, (scale, zero) in ((a, A_Q), (b, B_Q))))
        if not out_q:
            return real
        return real.mul_(1 / out_scale).round_().add_(out_zero).clamp_(limits.min, limits.max).to(dtype)

    def array(xp: ModuleType, a: Any, b: Any) -> Any:
        real = op.array(xp)(*((x.astype("float32") - zero) * scale for x, (scale, zero) in ((a, A_Q), (b, B_Q))))
        if not out_q:
            return real
        return (xp.rint(real * (1 / out_scale)) + out_zero).clip(limits.min, limits.max).astype(dtype_name(dtype))

    def onnx(graph: Any, a: Any, b: Any) -> Any:
        def constants(scale: float, zero: int) -> tuple[np.generic, np.ndarray]:
            return np.float32(scale), np.array(zero, dtype_name(dtype))

        real = op.onnx(graph, graph.DequantizeLinear(a, *constants(*A_Q)), graph.DequantizeLinear(b, *constants(*B_Q)))
        return graph.QuantizeLinear(real, *constants(*OUT_Q)) if out_q else real

    return Work(
        tuple(torch.randint(limits.min, limits.max + 1, shape, dtype=dtype) for shape in (a_shape, b_shape)),
        {
            "api": lambda a, b: api(a, A_Q, b, B_Q, *out_q),
            "ops": lambda a, b: dispatcher_op(a, *A_Q, b, *B_Q, *flat_out_q),
        },
        eager,
        array=lambda xp: partial(array, xp),
        onnx=onnx,
        tolerance=1 if out_q else 0,  # peers that divide by the scale, or fuse a multiply, move a tie by one code
    )


def cases() -> Iterator[Case]:
    for name, dtype, a_shape, b_shape in (
        ("maximum", torch.uint8, (1_000_000,), (1_000_000,)),
        ("squared_difference", torch.int8, (8, 64, 56, 56), (64, 1, 1)),
        ("lt", torch.uint8, (1_000_000,), (1_000_000,)),
    ):
        operands = f"{dtype_name(dtype)}.{shape_name(a_shape)},{shape_name(b_shape)}"
        yield Case(f"quantized/{name}/{operands}", partial(_work, name, dtype, a_shape, b_shape))
