"""Bad input raises, and the message names the function, the argument and what it got."""

import pytest
import torch
from op_table import BINARY, COMPARISONS, QUANTIZED

import torchext

from .checks import ROUNDING_MODES
from .tensors import INF, INTEGERS, NAN, tensor

REFUSALS = (RuntimeError, ValueError, TypeError, IndexError)
x, image, labels = torch.ones(2, 3), torch.ones(2, 5, 3, 3), torch.tensor([[0, 1, 2], [2, 1, 0]])
packed, codes = torch.ones(2, 1, 3, 3, 16), torch.ones(2, 3, dtype=torch.uint8)
PACK, UNPACK = (image, "NCHW", "NC1HWC0"), (packed, "NC1HWC0", "NCHW")
TO_INT8 = {"dtype": torch.int8}


def case(function, args, options, *words, raises=REFUSALS):
    """`raises` is given where torch has a twin whose exception type must be followed."""
    return pytest.param(function, args, options, words, raises, id="-".join([function, *words]))


CASES = [
    *(case(name, (x, torch.ones(4, 5)), {}, "[2, 3]", "[4, 5]", raises=RuntimeError) for name in BINARY),
    *(case(name, (1, 2), {}, raises=TypeError) for name in BINARY),
    case("maximum", (x, "3"), {}, "str", raises=TypeError),
    case("maximum", (x, None), {}, "None", raises=TypeError),
    case("maximum", (x, x), {"ties": "both"}, "ties", "both", "split", "first", "second"),
    case("minimum", (x, 1j * x), {}, "complex", raises=RuntimeError),
    case("lt", (x, 1j * x), {}, "complex", raises=RuntimeError),
    case("maximum", (x, x.to("meta")), {}, "meta", raises=RuntimeError),
    case("maximum", (x.to(torch.float8_e5m2),) * 2, {}, "float8", raises=RuntimeError),
    case("div", (x, x), {"rounding_mode": "ceil"}, "rounding_mode", "ceil", "trunc", "floor", raises=RuntimeError),
    case("div", (codes, 300), {"rounding_mode": "floor"}, "300"),
    case("pow", (labels, -1), {}, "negative", raises=RuntimeError),
    case("compare", (x, x, "<>"), {}, "op", "<>", "<="),
    case("compare", (x, x, "maximum"), {}, "op", "maximum"),
    *(case(name, (x,), {"base": base}, "base", str(base)) for name in ("exp", "log") for base in (0, -2)),
    case("log", (x,), {"base": 1}, "base", "1"),
    case("sum_of", ("add", x, x, 0), {}, "op", "add", "maximum"),
    case("sum_of", (torch.add, x, x, 0), {}, "op", "add"),
    case("sum_of", ("div", x, x, 2), {}, "dim", "2", raises=IndexError),
    case("mean_of", ("div", x, x, -3), {}, "dim", "-3", raises=IndexError),
    case("sum_of", ("div", x, x, (1, -1)), {}, "dim", "1", raises=RuntimeError),
    case("mean_of", ("div", x, torch.ones(4), 0), {}, "[2, 3]", "[4]", raises=RuntimeError),
    case("mean_of", ("div", x, x, 0), {"dtype": torch.int32}, "dtype", raises=RuntimeError),
    case("sum_to_shape", (x, (2,)), {}, "[2, 3]", "[2]", raises=RuntimeError),
    case("sum_to_shape", (x, (1, 2, 3)), {}, "[2, 3]", "[1, 2, 3]", raises=RuntimeError),
    case("sum_to_shape", (x, (-1, 3)), {}, "-1", raises=RuntimeError),
    case("one_hot", (x, 3), {}, "indices", "float", raises=RuntimeError),
    case("one_hot", (labels, -2), {}, "depth", "-2"),
    case("one_hot", (labels, 2**62), {}, str(2**62), raises=RuntimeError),
    case("one_hot", (labels, torch.tensor([3, 3])), {}, "depth"),
    case("one_hot", (labels, torch.tensor(3.5)), {}, "depth"),
    case("one_hot", (labels, 3), {"axis": 3}, "axis", "3", raises=IndexError),
    case("one_hot", (labels, 3), {"axis": -4}, "axis", "-4", raises=IndexError),
    case("one_hot", (labels, 3, x), {}, "on_value"),
    case("one_hot", (labels, 3, 1, x), {}, "off_value"),
    case("one_hot", (labels, 3, 300), {"dtype": torch.uint8}, "on_value", "300"),
    case("one_hot", (labels, 3), {"out_of_range": "clip"}, "out_of_range", "clip", "error", "off", "wrap"),
    case("one_hot_sum", (x, 3), {}, "indices", "float"),
    case("one_hot_sum", (labels, -2), {}, "depth", "-2"),
    case("one_hot_sum", (labels, 3, x), {}, "weights", "[2, 3]"),
    case("one_hot_sum", (labels, 3, torch.ones(2, 3, 4)), {}, "weights", "[2, 3, 4]"),
    case("one_hot_sum", (labels, 3), {"dim": 3}, "dim", "3", raises=IndexError),
    case("transdata", (image, "NCHW", "NC2HW"), {}, "NC2HW", "NC1HWC0", "FRACTAL_Z"),
    case("transdata", (image, 99, "NC1HWC0"), {}, "99", "NCHW"),
    case("transdata", (packed, "NC1HWC0", "FRACTAL_Z"), {}, "NC1HWC0", "FRACTAL_Z", "plain"),
    case("transdata", (image, "ND", "NC1HWC0"), {}, "ND", "NC1HWC0"),
    case("transdata", (image, "NCHW", "NDC1HWC0"), {}, "NCHW", "NDC1HWC0"),
    case("transdata", (image, "NCHW", "NCDHW"), {}, "NCHW", "NCDHW"),
    case("transdata", (image, "NCDHW", "NDC1HWC0"), {}, "NCDHW", "5"),
    case("transdata", (packed, "NCHW", "NC1HWC0"), {}, "NCHW", "[2, 1, 3, 3, 16]"),
    case("transdata", (torch.tensor(1.0), "ND", "FRACTAL_NZ"), {}),
    case("transdata", (image, "NCHW", "FRACTAL_Z_C04"), {}, "4", "5"),
    case("transdata", (image, "NCHW", "NC1HWC0_C04"), {"c0": 8}, "c0", "8"),
    *(case("transdata", PACK, {"c0": c0}, "c0", str(c0)) for c0 in (0, -16)),
    case("transdata", PACK, {"c0": 2**62}),
    case("transdata", PACK, {"groups": 2}, "groups", "NC1HWC0"),
    *(case("transdata", (image, "NCHW", "FRACTAL_Z"), {"groups": g}, "groups", str(g)) for g in (0, -1, 3)),
    case("transdata", UNPACK, {}, "shape"),
    case("transdata", UNPACK, {"shape": (2, 17, 3, 3)}, "[2, 17, 3, 3]", "[2, 1, 3, 3, 16]"),
    case("transdata", UNPACK, {"shape": (2, -5, 3, 3)}, "shape", "-5"),
    case("transdata", UNPACK, {"shape": (2, 5, 3, 3), "c0": 8}, "c0", "8", "16"),
    case("transdata", PACK, TO_INT8, "scale"),
    case("transdata", PACK, {"dtype": torch.uint8}, "scale"),
    case("transdata", PACK, {"scale": 0.1}, "scale", "int8"),
    case("transdata", PACK, {"zero_point": 3}, "zero_point", "scale"),
    *(case("transdata", PACK, {**TO_INT8, "scale": s}, "scale", str(s)) for s in (0, -0.5, INF, NAN)),
    case("transdata", PACK, {**TO_INT8, "scale": torch.zeros(1, 5, 1, 1)}, "scale", "0"),
    case("transdata", PACK, {**TO_INT8, "scale": torch.ones(5)}, "scale", "[5]"),
    case("transdata", PACK, {**TO_INT8, "scale": torch.ones(1, 4, 1, 1)}, "scale", "[1, 4, 1, 1]"),
    case("transdata", PACK, {**TO_INT8, "scale": torch.ones(2, 5, 1, 1)}, "scale", "[2, 5, 1, 1]"),
    case("transdata", PACK, {**TO_INT8, "scale": 1, "zero_point": 128}, "zero_point", "128"),
    case("transdata", PACK, {**TO_INT8, "scale": 1, "zero_point": torch.full((1, 5, 1, 1), 200)}, "zero_point", "200"),
    case(
        "transdata",
        (image, "NCHW", "FRACTAL_Z"),
        {**TO_INT8, "groups": 2, "scale": 1, "zero_point": 1},
        "zero_point",
        "group",
    ),
    case("to_nc1hwc0", (x,), {}, "4"),
    case("from_nc1hwc0", (image, 5), {}, "5"),
]


def assert_refused(name, words, raises, function, *args, **options):
    with pytest.raises(raises) as raised:
        function(*args, **options)
    message = str(raised.value).lower().replace("(", "[").replace(",)", "]").replace(")", "]")
    assert [word for word in (name, *words) if word.lower() not in message] == [], str(raised.value)
    assert "internal assert" not in message


@pytest.mark.parametrize(("name", "args", "options", "words", "raises"), CASES)
def test_refusals(name, args, options, words, raises, path):
    assert_refused(name, words, raises, getattr(torchext, name), *args, **options)


@pytest.mark.parametrize("mode", ROUNDING_MODES)
@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integer_division_by_zero(mode, dtype, path, device):
    if device.type != "cpu":
        pytest.skip("only the CPU raises, as in torch")
    ones, last_is_zero = tensor([1] * 70, dtype), tensor([1] * 69 + [0], dtype)
    for a, b in [(ones, last_is_zero), (ones, 0), (1, last_is_zero), (ones, torch.tensor(0))]:
        assert_refused("div", ["zero"], RuntimeError, torchext.div, a, b, rounding_mode=mode)


def test_a_broadcast_size_that_overflows_64_bits():
    long = torch.ones(1).expand(2**40)
    for call in (torchext.maximum, lambda a, b: torchext.sum_of("maximum", a, b, None)):
        assert_refused("overflow", [], RuntimeError, call, long[:, None], long)


@pytest.mark.parametrize("name", QUANTIZED)
def test_quantized_refusals(name):
    good = {"a": codes, "a_q": (0.5, 3), "b": codes, "b_q": (0.5, 3)}
    if name not in COMPARISONS:
        good["out_q"] = (0.5, 3)

    def refused(words, **changes):
        assert_refused(name, words, REFUSALS, getattr(torchext.quantized, name), **{**good, **changes})

    refused(["float"], a=x)
    refused(["uint8", "int8"], b=labels)
    refused(["[2, 3]", "[3, 2]"], b=codes.t())
    for pair in (key for key in good if key.endswith("_q")):
        for scale in (0.0, -1.0, INF, NAN, 1e-60, 1e60):
            refused([pair[:-1], "scale"], **{pair: (scale, 0)})
        for zero_point in (-1, 256):
            refused([pair[:-1], "zero", str(zero_point)], **{pair: (0.5, zero_point)})
