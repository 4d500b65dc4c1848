"""Layers: the torchext functions as modules, two learned layers and the Dice loss."""

import math
from collections.abc import Sequence
from typing import Any, Literal, get_args

import torch
from torch import Tensor
from torch.nn import Parameter
from torch.types import Device

from torchext.elementwise import div, exp, log, maximum, mean_of, minimum, pow, power
from torchext.encoding import OutOfRange, class_sums, one_hot
from torchext.formats import FormatLike
from torchext.layouts import transdata

__all__ = ["DiceLoss", "Exp", "GeM", "LearnedClip", "Log", "OneHot", "Power", "TransData"]

_Reduction = Literal["mean", "sum", "none"]


class _Layer(torch.nn.Module):
    """A module that remembers its constructor's arguments, for `repr` and `reset_parameters`.

    Each argument becomes the attribute of its name. A Parameter is kept as it is and any other tensor is copied into
    a buffer, so both follow `.to()` and appear in the `state_dict`.
    """

    def __init__(self, arguments: dict[str, Any], device: Device = None, dtype: torch.dtype | None = None) -> None:
        super().__init__()
        self._initial: dict[str, Any] = {
            name: value.detach().clone() if isinstance(value, Tensor) else value for name, value in arguments.items()
        }
        for name, value in arguments.items():
            if isinstance(value, Tensor) and not isinstance(value, Parameter):
                self.register_buffer(name, value.detach().to(device, dtype, copy=True))
            else:
                setattr(self, name, value)

    def reset_parameters(self) -> None:
        """Give every parameter and buffer the value that the constructor was given."""
        with torch.no_grad():
            for name, held in self._arguments().items():
                if isinstance(held, Tensor):
                    held.copy_(self._initial[name])

    def extra_repr(self) -> str:
        return ", ".join(
            f"{name}=<tensor of shape {list(value.shape)}>" if isinstance(value, Tensor) else f"{name}={value!r}"
            for name, value in self._initial.items()
            if value is not None
        )

    def _arguments(self) -> dict[str, Any]:
        """The arguments as they are now: trained, moved or loaded."""
        return {name: getattr(self, name) for name in self._initial}

    def _require(self, holds: bool, argument: str, expected: str, got: object) -> None:
        if not holds:
            raise ValueError(f"{type(self).__name__}: {argument} must be {expected}, but got {got}")

    def _require_not_negative(self, argument: str, value: float) -> None:
        self._require(0 <= value < math.inf, argument, "finite and not negative", value)


class OneHot(_Layer):
    """`torchext.one_hot` as a layer. Give `on_value` or `off_value` as a Parameter to learn it."""

    def __init__(
        self,
        depth: int | Tensor | None = None,
        on_value: float | Tensor = 1,
        off_value: float | Tensor = 0,
        axis: int = -1,
        *,
        dtype: torch.dtype | None = None,
        ignore_index: int | None = None,
        out_of_range: OutOfRange = "error",
        device: Device = None,
    ) -> None:
        arguments = {
            # A depth held in a buffer would make the result's shape depend on data.
            "depth": depth.item() if isinstance(depth, Tensor) else depth,
            "on_value": on_value,
            "off_value": off_value,
            "axis": axis,
            "dtype": dtype,
            "ignore_index": ignore_index,
            "out_of_range": out_of_range,
        }
        super().__init__(arguments, device)

    def forward(self, indices: Tensor) -> Tensor:
        return one_hot(indices, **self._arguments())


class Power(_Layer):
    """`torchext.power` as a layer: `(scale*x + shift) ** exponent`."""

    def __init__(self, exponent: float = 1.0, scale: float = 1.0, shift: float = 0.0) -> None:
        super().__init__({"exponent": exponent, "scale": scale, "shift": shift})

    def forward(self, x: Tensor) -> Tensor:
        return power(x, **self._arguments())


class Exp(_Layer):
    """`torchext.exp` as a layer: `base ** (scale*x + shift)`, where a base of None or -1 means e."""

    def __init__(self, base: float | None = None, scale: float = 1.0, shift: float = 0.0) -> None:
        super().__init__({"base": base, "scale": scale, "shift": shift})

    def forward(self, x: Tensor) -> Tensor:
        return exp(x, **self._arguments())


class Log(_Layer):
    """`torchext.log` as a layer: the logarithm of `scale*x + shift`, where a base of None or -1 means e."""

    def __init__(self, base: float | None = None, scale: float = 1.0, shift: float = 0.0) -> None:
        super().__init__({"base": base, "scale": scale, "shift": shift})

    def forward(self, x: Tensor) -> Tensor:
        return log(x, **self._arguments())


class TransData(_Layer):
    """`torchext.transdata` as a layer. A `shape` given to the call replaces the layer's, for another batch size."""

    def __init__(
        self,
        src: FormatLike,
        dst: FormatLike,
        *,
        shape: Sequence[int] | None = None,
        c0: int | None = None,
        groups: int = 1,
        dtype: torch.dtype | None = None,
        scale: float | Tensor | None = None,
        zero_point: int | Tensor | None = None,
        device: Device = None,
    ) -> None:
        arguments = {
            "src": src,
            "dst": dst,
            "shape": None if shape is None else tuple(shape),
            "c0": c0,
            "groups": groups,
            "dtype": dtype,
            "scale": scale,
            "zero_point": zero_point,
        }
        super().__init__(arguments, device)

    def forward(self, x: Tensor, shape: Sequence[int] | None = None) -> Tensor:
        arguments = self._arguments()
        if shape is not None:
            arguments["shape"] = shape
        return transdata(x, **arguments)


class GeM(_Layer):
    """Generalised-mean pooling of `[N,C,H,W]` to `[N,C]`: `mean(max(x, eps) ** p) ** (1/p)`, with a learned 0-dim `p`.

    `p=1` is average pooling, and a large `p` approaches max pooling.
    """

    p: Parameter
    eps: float

    def __init__(
        self, p: float = 3.0, eps: float = 1e-6, *, device: Device = None, dtype: torch.dtype | None = None
    ) -> None:
        super().__init__({"p": p, "eps": eps})
        self._require(math.isfinite(p) and p != 0, "p", "finite and not zero", p)
        self._require_not_negative("eps", eps)
        self.p = Parameter(torch.full((), float(p), device=device, dtype=dtype))

    def forward(self, x: Tensor) -> Tensor:
        self._require(x.dim() == 4, "x", "of shape [N, C, H, W]", x.shape)
        self._require(x.is_floating_point(), "x", "floating point", x.dtype)
        wide = torch.promote_types(x.dtype, torch.float32)
        p = self.p.to(wide)
        # A floor with a dimension widens a half type in the same pass.
        clamped = maximum(x, x.new_full((1,), self.eps, dtype=wide), ties="first")

        # In units of a map's dominant value, x**p is at most 1 and the mean at least 1/(H*W), so neither leaves the
        # dtype's range. Any unit gives the same function of x and p, so it needs no gradient.
        dominant = torch.amax if self._initial["p"] > 0 else torch.amin
        limits = torch.finfo(wide)
        unit = dominant(clamped.detach(), (2, 3)).clamp(limits.tiny, limits.max)
        # In place: the backward of `maximum` reads only its inputs, so one tensor of x's size is kept, not two.
        mean = mean_of("pow", clamped.div_(unit[:, :, None, None]), p, (2, 3))
        return (unit * pow(mean, p.reciprocal())).to(x.dtype)


class LearnedClip(_Layer):
    """Clips to `[0, bound]`, with a learned 0-dim `bound` (PACT). At either end `x` gets the gradient."""

    def __init__(self, init: float = 6.0, *, device: Device = None, dtype: torch.dtype | None = None) -> None:
        super().__init__({"init": init})
        self._require_not_negative("init", init)
        self.bound = Parameter(torch.full((), float(init), device=device, dtype=dtype))

    def reset_parameters(self) -> None:
        """Set `bound` to `init`."""
        torch.nn.init.constant_(self.bound, self._initial["init"])

    def forward(self, x: Tensor) -> Tensor:
        return minimum(maximum(x, 0, ties="first"), self.bound, ties="first")


class DiceLoss(_Layer):
    """`1 - (2*overlap + eps) / (predicted + true + eps)` for each sample and class, in float32 or wider.

    Takes probabilities `[N,C,...]` and labels `[N,...]`. The only large tensor that it allocates is the gradient.

    Args:
        ignore_index: positions with this label count in none of the three sums.
        eps: added above and below, so a class that is neither present nor predicted has no loss.
        batch: take the three sums over N too, for one loss per class.
        skip_absent: leave out classes with no true position. They are 0 under `reduction="none"`.
        weight: one factor per class.
        reduction: "none", "sum", or "mean", which divides by the total weight of the terms that count.
    """

    ignore_index: int | None
    eps: float
    batch: bool
    skip_absent: bool
    weight: Tensor | None
    reduction: _Reduction

    def __init__(
        self,
        ignore_index: int | None = None,
        eps: float = 1e-5,
        *,
        batch: bool = False,
        skip_absent: bool = False,
        weight: Tensor | Sequence[float] | None = None,
        reduction: _Reduction = "mean",
        device: Device = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        if weight is not None and not isinstance(weight, Tensor):
            # On the CPU even under `torch.device("meta")`, so that `reset_parameters` has the values.
            weight = torch.tensor(weight, dtype=dtype or torch.get_default_dtype(), device="cpu")
            device = torch.get_default_device() if device is None else device
        arguments = {
            "ignore_index": ignore_index,
            "eps": eps,
            "batch": batch,
            "skip_absent": skip_absent,
            "weight": weight,
            "reduction": reduction,
        }
        super().__init__(arguments, device, dtype)
        self._require_not_negative("eps", eps)
        self._require(reduction in get_args(_Reduction), "reduction", f"one of {get_args(_Reduction)}", repr(reduction))
        if weight is not None:
            self._require(weight.dim() == 1, "weight", "of shape [C]", weight.shape)
            for factor in [] if weight.is_meta else weight.tolist():
                self._require_not_negative("weight", factor)

    def forward(self, probabilities: Tensor, labels: Tensor) -> Tensor:
        self._check(probabilities, labels)
        sums = class_sums(labels, probabilities, self.ignore_index)
        overlap, predicted, true = (sums.sum(1) if self.batch else sums).unbind()
        losses = 1 - div(2 * overlap + self.eps, predicted + true + self.eps)

        factors = torch.ones_like(losses) if self.weight is None else self.weight.to(losses.dtype).expand_as(losses)
        if self.skip_absent:
            # A product with 0 would keep the NaN of 0/0 when eps is 0.
            losses, factors = losses.where(true > 0, 0), factors.where(true > 0, 0)
        losses = losses * factors
        if self.reduction == "none":
            return losses
        if self.reduction == "sum":
            return losses.sum()
        total = factors.sum()
        return losses.sum() / total.where(total > 0, 1)

    def _check(self, probabilities: Tensor, labels: Tensor) -> None:
        shape = probabilities.shape
        self._require(len(shape) >= 2, "probabilities", "of shape [N, C, ...]", shape)
        self._require(probabilities.is_floating_point(), "probabilities", "floating point", probabilities.dtype)
        self._require(not (labels.is_floating_point() or labels.is_complex()), "labels", "integers", labels.dtype)
        # The messages are built only on failure: formatting a size would fix it under torch.compile.
        if labels.shape != shape[:1] + shape[2:]:
            raise ValueError(
                f"DiceLoss: labels must be of shape {[shape[0], *shape[2:]]} for probabilities of shape {list(shape)}, "
                f"but got {list(labels.shape)}"
            )
        if self.weight is not None and self.weight.shape[0] != shape[1]:
            raise ValueError(
                f"DiceLoss: weight must have one factor for each of {shape[1]} classes, but got {self.weight.shape[0]}"
            )
