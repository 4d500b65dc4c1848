"""The reference for `_elementwise_backward`, and the composites behind double backward and forward mode."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import is_fake

from torchext import _C
from torchext.reference import floats, slopes
from torchext.reference.common import finish, known, round_once, widen_long_columns
from torchext.reference.elementwise import Call, Described

Weigh = Callable[[str, int, Tensor, Any, Any], Tensor]


def _run_in_aten(op: str, a: Any, b: Any) -> Tensor:
    return floats.VALUES[op](a, b)


def _run_primitive(op: str, a: Any, b: Any) -> Tensor:
    number = b if isinstance(a, Tensor) else a
    x, y = (v if isinstance(v, Tensor) else None for v in (a, b))
    number = None if isinstance(number, Tensor) else number
    result: Tensor = torch.ops.torchext._elementwise.default(op, x, y, number, None, None, False, False, 1, 0)
    return result


def _after(g: Tensor, x: Any) -> Any:
    """`x`, seeming to depend on the upstream, so that no mask of it can be saved by a compiled forward pass.

    Inductor's CPU code takes many times as long to store bools as to compute them again.
    """
    return torch.where(g.new_zeros((), dtype=torch.bool), g, x) if isinstance(x, Tensor) else x


def _weigh(op: str, operand: int, g: Tensor, a: Any, b: Any) -> Tensor:
    slope = slopes.SLOPES[op][operand]
    compute = g.dtype
    # Doubles hold every product on the way. A GPU's compiled code would pay too much for them, and MPS has none.
    widens = compute == torch.float32 and (g.is_cpu if is_fake(g) else not g.is_mps)
    if widens and (op, operand) == ("div", 1):
        slope = slopes.divisor_in_doubles
    elif widens and op in ("pow", "power") and not is_fake(g):
        g, a, b = g.double(), *(x.double() if isinstance(x, Tensor) else x for x in (a, b))
    elif (op in slopes.FINITE or op == "div") and is_fake(g) and g.is_cpu:
        a, b = _after(g, a), _after(g, b)
    result = slope(_run_in_aten, g, a, b).to(compute)
    return result if op in slopes.FINITE else torch.where(g == 0, 0, result)


def _weigh_differentiably(op: str, operand: int, g: Tensor, a: Any, b: Any) -> Tensor:
    slope = slopes.SLOPES[op][operand]
    if op not in slopes.FINITE:
        # Masking the result would leave NaN in its derivatives; masking the inputs does not.
        with torch.no_grad():
            trial = slope(_run_primitive, g, a, b)
        masked = (g == 0) & ~trial.isfinite()
        a, b = (torch.where(masked, 1, x) if isinstance(x, Tensor) else x for x in (a, b))
        return torch.where(masked, 0, slope(_run_primitive, g, a, b))
    return slope(_run_primitive, g, a, b)


def _sum_to(terms: Tensor, x: Tensor) -> Tensor:
    dims = [d for d in range(-terms.dim(), 0) if d < -x.dim() or known(x.shape[d] == 1)]
    return round_once(widen_long_columns(terms, dims).sum_to_size(x.shape), x.dtype).to(x.device)


def _gradients(weigh: Weigh, grad: Tensor, call: Call, needs: int) -> list[Tensor]:
    described = Described(call)
    shape = described.shape
    g = grad.to(described.compute)
    if call.dims and shape and not call.keepdim:
        for d in sorted(d % len(shape) for d in call.dims):
            g = g.unsqueeze(d)
    g = g / call.count(shape) if call.mean else g
    operands = described.float_operands()
    return [
        _sum_to(call.scaled(weigh(call.op, i, g, *operands)).expand(shape), x)
        for i, x in enumerate((call.a, call.b))
        if x is not None and needs >> i & 1
    ]


def backward(grad: Tensor, *arguments: Any) -> list[Tensor]:
    outputs = _C.describe_gradients(grad, *arguments)
    gradients = _gradients(_weigh, grad, Call(*arguments[:-1]), arguments[-1])
    return [finish(gradient, output, grad) for gradient, output in zip(gradients, outputs, strict=True)]


def vjp(grad: Tensor, *arguments: Any) -> list[Tensor]:
    return _gradients(_weigh_differentiably, grad, Call(*arguments[:-1]), arguments[-1])


def jvp(a_tangent: Tensor | None, b_tangent: Tensor | None, *arguments: Any) -> Tensor:
    call = Call(*arguments)
    described = Described(call)
    operands = described.float_operands()
    first, *others = (
        _weigh_differentiably(call.op, i, tangent.to(described.device, described.compute), *operands)
        for i, tangent in enumerate((a_tangent, b_tangent))
        if tangent is not None
    )
    sizes, _, dtype = described.output
    return round_once(described.reduce(call.scaled(sum(others, first))), dtype).expand(sizes).clone()
