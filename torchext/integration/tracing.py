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
from torchext.reference import REFERENCES, one_hot
from torchext.reference.elementwise import Call

_ops = torch.ops.torchext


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


def _checked_labels(indices: Tensor, depth: int, ignore_index: int | None, out_of_range: str) -> Tensor:
    """A failed assertion in Inductor's threads would abort the process, so a kernel checks the labels."""
    resolve: one_hot.Labels = _ops._labels.default if out_of_range == "error" else one_hot.labels
    return resolve(indices, depth, ignore_index, out_of_range)


def _fused_form(op: torch._ops.OpOverload, arguments: tuple[Any, ...]) -> Callable[..., Any] | None:
    if op is _ops._elementwise.default:
        return REFERENCES[op] if _fuses_elementwise(Call(*arguments)) else None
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
