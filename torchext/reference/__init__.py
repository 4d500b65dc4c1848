"""Every primitive in ATen ops: the path for devices without kernels, for export and for what Inductor fuses."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from torchext.reference import codes, elementwise, gradients, layouts, one_hot

_ops = torch.ops.torchext

REFERENCES: dict[torch._ops.OpOverload, Callable[..., Any]] = {
    _ops._elementwise.default: elementwise.forward,
    _ops._elementwise_backward.default: gradients.backward,
    _ops._quantized.default: codes.quantized,
    _ops._labels.default: one_hot.labels,
    _ops._label_depth.default: one_hot.label_depth,
    _ops._one_hot.default: one_hot.one_hot,
    _ops._one_hot_sum.default: one_hot.one_hot_sum,
    _ops._transdata.default: layouts.transdata,
}

_library = torch.library.Library("torchext", "IMPL")
for _op, _reference in REFERENCES.items():
    _library.impl(_op, _reference, "CompositeExplicitAutograd")

_COMPOSITES: dict[str, Callable[..., Any]] = {
    "_elementwise_vjp": gradients.vjp,
    "_elementwise_jvp": gradients.jvp,
    "_elementwise_complex": elementwise.of_complex,
}
for _name, _composite in _COMPOSITES.items():
    for _key in ("CompositeImplicitAutograd", "FuncTorchBatchedDecomposition"):
        _library.impl(_name, _composite, _key)


class ReferenceMode(TorchDispatchMode):
    """While active, every device takes the reference in place of the kernels."""

    def __torch_dispatch__(
        self, func: Any, types: object, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        return REFERENCES.get(func, func)(*args, **(kwargs or {}))
