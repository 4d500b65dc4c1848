"""What torch.compile and export see of each primitive: its ATen reference, or a call of the kernel."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.compiler.config
from torch import Tensor
from torch._subclasses.functional_tensor import FunctionalTensorMode
from torch.utils._pytree import tree_map

from torchext import _C
from torchext._library import BUILD
from torchext.reference import REFERENCES, elementwise, one_hot
from torchext.reference.common import known
from torchext.reference.elementwise import Call

_ops = torch.ops.torchext
_LONGEST_SHORT_ROW = 7


def _fuses_elementwise(call: Call) -> bool:
    """Inductor cannot fuse across a kernel, so it gets every op that it computes as fast, and as exactly."""
    operands = [x for x in (call.a, call.b) if x is not None]
    whole = not any(x.is_floating_point() for x in operands) and not isinstance(call.number, float)
    if whole and call.op in ("pow", "div_trunc", "div_floor"):
        return False
    if operands[0].device.type != "cpu":
        return True
    if call.op in ("pow", "power"):
        return call.a is not None and isinstance(call.number, int | float) and call.number in _C.FIXED_EXPONENTS
    return call.op != "div_floor" and not (call.op == "exp" and call.number is not None)


def _pairs_short_rows(call: Call) -> bool:
    """Whether this compares or measures all pairs of points or boxes, whose few coordinates are the last axis."""
    a, b = call.a, call.b
    if a is None or b is None or not a.is_cpu or min(a.dim(), b.dim()) < 2:
        return False
    rank = max(a.dim(), b.dim())
    shapes = [(1,) * (rank - x.dim()) + tuple(x.shape) for x in (a, b)]
    broadcast = [[known(size == 1) for size in shape[:-1]] for shape in shapes]
    crossed = {(True, False), (False, True)} <= set(zip(*broadcast, strict=True))
    short = all(known(shape[-1] >= 2) and known(shape[-1] <= _LONGEST_SHORT_ROW) for shape in shapes)
    consumed = any(d % rank == rank - 1 for d in call.dims or ()) or call.function in ("maximum", "minimum")
    return crossed and short and consumed


def _by_coordinate(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Inductor leaves a loop over short rows scalar, but vectorises one along a copy of each coordinate."""

    def stored_apart(x: Tensor) -> Tensor:
        if x.shape[-2] == 1:
            return x
        planes = x.movedim(-1, 0).contiguous()
        # Without as_strided, Inductor would fold the copy away.
        return planes.as_strided(planes.shape, planes.stride()).movedim(0, -1)

    return stored_apart(a), stored_apart(b)


def _checked_labels(indices: Tensor, depth: int, ignore_index: int | None, out_of_range: str) -> Tensor:
    """A failed assertion in Inductor's threads would abort the process, so a kernel checks the labels."""
    resolve: one_hot.Labels = _ops._labels.default if out_of_range == "error" else one_hot.labels
    return resolve(indices, depth, ignore_index, out_of_range)


def _fused_form(op: torch._ops.OpOverload, arguments: tuple[Any, ...]) -> Callable[..., Any] | None:
    if op is _ops._elementwise.default:
        call = Call(*arguments)
        if not _fuses_elementwise(call):
            return None
        return partial(elementwise.forward, arrange=_by_coordinate) if _pairs_short_rows(call) else REFERENCES[op]
    if op is _ops._elementwise_backward.default:
        return REFERENCES[op] if _fuses_elementwise(Call(*arguments[1:-1])) else None
    if op is _ops._one_hot.default:
        return partial(one_hot.one_hot, labels=_checked_labels)
    return None


def _trace(mode: Any, op: torch._ops.OpOverload, types: Any, arguments: tuple[Any, ...], options: Any) -> Any:
    reference = REFERENCES[op] if torch.compiler.is_exporting() else _fused_form(op, arguments)
    if reference is None or any(type.__name__ not in ("FunctionalTensor", "FakeTensor", "Tensor") for type in types):
        return mode.__torch_dispatch__(op, types, arguments, options)
    with mode:
        # A write into a view is traced as arithmetic on its base, which is not exact. Inductor drops the copy.
        return tree_map(torch.clone, reference(*arguments))


def register() -> None:
    for op in REFERENCES:
        torch.library.register_torch_dispatch(op, FunctionalTensorMode, _trace)
    # Otherwise Inductor's disk cache would serve the code of an older build.
    torch.compiler.config.cache_key_tag += f"torchext-{BUILD['hash']}"


def decompositions() -> dict[torch._ops.OperatorBase, Callable[..., Any]]:
    """The table for `ExportedProgram.run_decompositions`, which leaves core ATen ops and nothing of torchext."""
    table = torch.export.default_decompositions().materialize()
    table.update(REFERENCES.items())
    return table
