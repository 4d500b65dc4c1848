"""Binary ops, forward + backward."""

from collections.abc import Iterator
from functools import partial

from ..case import Case
from .binary import binary_case
from .operands import TensorSpec

_case = partial(binary_case, "backward")
_leaf = partial(TensorSpec, requires_grad=True)


def cases() -> Iterator[Case]:
    for name in ("maximum", "pow", "div"):
        yield _case(name, _leaf((64,)), _leaf((64,)), inductor=False)
    yield _case("maximum", _leaf((32, 64)), _leaf((64,)), inductor=False)
    yield _case("div", _leaf((64, 64)), _leaf(()), inductor=False)

    yield _case("maximum", _leaf((8, 64, 56, 56)), _leaf((64, 1, 1)))
    yield _case("minimum", _leaf((1024, 1024)), _leaf(()))
    yield _case("pow", _leaf((32, 512, 7, 7)), _leaf((512, 1, 1)))
    yield _case("div", _leaf((2048, 768)), _leaf((2048, 1)))
    yield _case("squared_difference", _leaf((2048, 768)), _leaf((768,)))
    yield _case("maximum", _leaf((512, 1, 2)), _leaf((512, 2)))
    yield _case("div", _leaf((16, 256, 56, 56), view="channels_last"), _leaf((256, 1, 1)))
