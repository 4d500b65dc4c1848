# Operands that are all plain take the first overload, so the later ones have a `Blocked` among them.
# mypy: disable-error-code="overload-overlap"

from collections.abc import Callable, Sequence
from typing import Concatenate, Literal, ParamSpec, Protocol, TypeAlias, TypeVar, overload

import torch
from torch import Tensor

from torchext.blocked import Blocked
from torchext.shapes import Dims

Operand: TypeAlias = Tensor | float | complex
Out: TypeAlias = Tensor | Blocked | None

_Either: TypeAlias = Operand | Blocked
_Op: TypeAlias = str | Callable[..., Tensor]
_Pair: TypeAlias = tuple[float, int]
_Dtype: TypeAlias = torch.dtype | None
_P = ParamSpec("_P")  # The arguments after the operands.
_X = TypeVar("_X", Tensor, Blocked)

class _Function(Protocol):
    __name__: str

class _Unary(_Function, Protocol[_P]):
    def __call__(self, x: _X, *args: _P.args, **kwargs: _P.kwargs) -> _X: ...

class _Binary(_Function, Protocol[_P]):
    @overload
    def __call__(self, a: Operand, b: Operand, *args: _P.args, **kwargs: _P.kwargs) -> Tensor: ...
    @overload
    def __call__(self, a: _Either, b: _Either, *args: _P.args, **kwargs: _P.kwargs) -> Blocked: ...

class _OnCodes(_Function, Protocol[_P]):
    @overload
    def __call__(self, a: Tensor, a_q: _Pair, b: Tensor, *args: _P.args, **kwargs: _P.kwargs) -> Tensor: ...
    @overload
    def __call__(
        self, a: Tensor | Blocked, a_q: _Pair, b: Tensor | Blocked, *args: _P.args, **kwargs: _P.kwargs
    ) -> Blocked: ...

class _FusedReduction(_Function, Protocol):
    @overload
    def __call__(
        self, op: _Op, a: Operand, b: Operand, dim: Dims, keepdim: bool = False, *, dtype: _Dtype = None
    ) -> Tensor: ...
    @overload
    def __call__(
        self, op: _Op, a: _Either, b: _Either, dim: Dims, keepdim: Literal[False] = False, *, dtype: _Dtype = None
    ) -> Tensor: ...
    @overload
    def __call__(
        self, op: _Op, a: _Either, b: _Either, dim: Dims, keepdim: Literal[True], *, dtype: _Dtype = None
    ) -> Blocked: ...
    @overload
    def __call__(
        self, op: _Op, a: _Either, b: _Either, dim: Dims, keepdim: bool, *, dtype: _Dtype = None
    ) -> Blocked | Tensor: ...

class _ToShape(_Function, Protocol):
    # A shape of lower rank gives a plain tensor.
    def __call__(self, x: _X, shape: Sequence[int]) -> _X | Tensor: ...

class _ReductionMethod(_Function, Protocol):
    @overload
    def __call__(self, dim: Dims = None, keepdim: Literal[False] = False) -> Tensor: ...
    @overload
    def __call__(self, dim: Dims, keepdim: Literal[True]) -> Blocked: ...
    @overload
    def __call__(self, *, keepdim: Literal[True]) -> Blocked: ...
    @overload
    def __call__(self, dim: Dims = None, keepdim: bool = False) -> Blocked | Tensor: ...

def unary(function: Callable[Concatenate[Tensor, _P], Tensor]) -> _Unary[_P]: ...
def binary(function: Callable[Concatenate[Operand, Operand, _P], Tensor]) -> _Binary[_P]: ...
def on_codes(function: Callable[Concatenate[Tensor, _Pair, Tensor, _P], Tensor]) -> _OnCodes[_P]: ...
def fused_reduction(function: Callable[[_Op, Operand, Operand, Dims, bool], Tensor]) -> _FusedReduction: ...
def to_shape(function: Callable[[Tensor, Sequence[int]], Tensor]) -> _ToShape: ...
def reduction_method(function: Callable[[Blocked, Dims, bool], Blocked | Tensor]) -> _ReductionMethod: ...
