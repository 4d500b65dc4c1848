"""torch's own OpInfo inputs, for every op that has a twin there.

Where the answers differ, ours must be the oracle's and the input of a kind for which a departure is documented.
"""

from functools import partial

import oracles
import pytest
import torch
from op_table import COMPARISONS
from torch.testing._internal.common_methods_invocations import op_db

import torchext

from .checks import assert_close, assert_same
from .tensors import DTYPES, HALVES

BINARY_TWINS = {
    **{name: name for name in ("maximum", "minimum", "pow", *COMPARISONS)},
    **{f"div.{variant}": "div" for variant in ("no_rounding_mode", "trunc_rounding", "floor_rounding")},
}
TWINS = {
    **{twin: getattr(torchext, name) for twin, name in BINARY_TWINS.items()},
    "exp": torchext.exp,
    "exp2": partial(torchext.exp, base=2),
    "log": torchext.log,
    "log2": partial(torchext.log, base=2),
    "log10": partial(torchext.log, base=10),
    "sum_to_size": lambda x, *shape: torchext.sum_to_shape(x, shape if isinstance(shape[0], int) else shape[0]),
    "nn.functional.one_hot": lambda indices, num_classes: torchext.one_hot(indices, num_classes),
}
INFOS = {info.full_name: info for info in op_db if info.full_name in TWINS}
CASES = [
    (twin, dtype)
    for twin in TWINS
    for dtype in (*DTYPES, torch.complex64, torch.complex128)
    if dtype in INFOS[twin].supported_dtypes("cpu")
]


def may_depart(twin, args):
    """Half arithmetic rounds once; integers do not wrap on the way in; `pow` has C99's special values."""
    tensors = [x for x in args if isinstance(x, torch.Tensor)]
    if twin not in BINARY_TWINS or any(x.is_complex() for x in tensors):
        return False
    mixed = len(tensors) == 1 or tensors[0].dtype != tensors[1].dtype
    return tensors[0].dtype in HALVES or mixed or twin == "pow"


@pytest.mark.parametrize(("twin", "dtype"), CASES, ids=str)
def test_sample_and_reference_inputs(twin, dtype, device):
    info = INFOS[twin]
    for sample in info.reference_inputs(str(device), dtype):
        args = sample.input, *sample.args
        if not any(isinstance(x, torch.Tensor) for x in args):
            with pytest.raises(TypeError, match="both numbers"):
                TWINS[twin](*args, **sample.kwargs)
            continue
        actual = TWINS[twin](*args, **sample.kwargs)
        try:
            assert_close(actual, info(*args, **sample.kwargs))
        except AssertionError:
            if not may_depart(twin, args):
                raise
            assert_same(actual, getattr(oracles, BINARY_TWINS[twin])(*args, **sample.kwargs))


@pytest.mark.parametrize("twin", [twin for twin in TWINS if INFOS[twin].error_inputs_func])
def test_error_inputs(twin, device):
    for error in INFOS[twin].error_inputs(str(device)):
        sample = error.sample_input
        args = sample.input, *sample.args
        if twin in BINARY_TWINS and sum(isinstance(x, torch.Tensor) for x in args) == 1:
            # torch refuses a number on some sides; we take it on either.
            assert_close(TWINS[twin](*args), getattr(oracles, BINARY_TWINS[twin])(*args))
        else:
            with pytest.raises(error.error_type):
                TWINS[twin](*args, **sample.kwargs)
