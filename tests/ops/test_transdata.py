"""Every layout, both ways, against its formula."""

import itertools

import oracles
import pytest
import torch
from oracles.layouts import PLAIN_4D, PLAIN_5D, SOURCES

import torchext

from .checks import assert_same, assert_same_bits
from .tensors import DTYPES, FLOATS, INF, NAN, STORAGES, edge_values, every_value, random_bits, tensor, uniform

pytestmark = pytest.mark.usefixtures("path")
WIDTHS = (torch.uint8, torch.float16, torch.float32, torch.float64)
every_layout = pytest.mark.parametrize("layout", SOURCES)
every_width = pytest.mark.parametrize("dtype", WIDTHS, ids=str)


def plain_shape(plain, layout=None, N=3, C=19, D=2, H=2, W=5):
    sizes = {"N": N, "C": min(C, 4) if layout == "FRACTAL_Z_C04" else C, "D": D, "H": H, "W": W}
    return [sizes[axis] for axis in ("HNC" if plain == "ND" else plain)]


def check(x, src, dst, same=assert_same_bits, **options):
    actual = torchext.transdata(x, src, dst, **options)
    same(actual, oracles.transdata(x, src, dst, **options))
    assert actual.is_contiguous()
    return actual


def check_both_ways(shape, dtype, plain, layout, store=STORAGES["contiguous"], c0=None, groups=1):
    """Unpacks random bits rather than the packed tensor, so that the padding holds rubbish."""
    packed = check(store(random_bits(shape, dtype)), plain, layout, c0=c0, groups=groups)
    check(store(random_bits(packed.shape, dtype, seed=1)), layout, plain, shape=shape, groups=groups)


@pytest.mark.parametrize(("plain", "layout"), [(plain, layout) for layout in SOURCES for plain in SOURCES[layout]])
@every_width
def test_every_pair_of_formats(plain, layout, dtype):
    for N, C, H, W in [(1, 1, 1, 1), (2, 3, 3, 3), (17, 35, 1, 2), (32, 64, 1, 1), (2, 32, 7, 7), (0, 3, 2, 2)]:
        check_both_ways(plain_shape(plain, layout, N=N, C=C, H=H, W=W), dtype, plain, layout)


@pytest.mark.parametrize("formats", [PLAIN_4D, PLAIN_5D], ids=["4D", "5D"])
@every_width
def test_between_plain_formats(formats, dtype):
    for src, dst in itertools.product(formats, repeat=2):
        x = random_bits(plain_shape(src, N=17, C=35), dtype)
        assert check(x, src, dst).data_ptr() != x.data_ptr()


@pytest.mark.parametrize("layout", [layout for layout in SOURCES if layout != "NC1HWC0_C04"])
@pytest.mark.parametrize("c0", [1, 2, 3, 4, 5, 8, 16, 24, 32, 64])
def test_any_c0(layout, c0):
    for plain, dtype in itertools.product(SOURCES[layout][:2], WIDTHS[:3]):
        check_both_ways(plain_shape(plain, layout, C=37, H=3, W=7), dtype, plain, layout, c0=c0)


@pytest.mark.parametrize(
    ("N", "C", "groups"),
    [(32, 1, 32), (33, 1, 33), (96, 1, 48), (8, 4, 2), (64, 8, 4), (30, 3, 5), (140, 6, 20), (34, 17, 2), (48, 16, 3)],
)
@pytest.mark.parametrize("c0", [None, 3, 4, 8])
def test_grouped_filters(N, C, groups, c0):
    for plain, layout in [("NCHW", "FRACTAL_Z"), ("HWCN", "FRACTAL_Z"), ("NDHWC", "FRACTAL_Z_3D")]:
        for dtype in WIDTHS[:3]:
            check_both_ways(plain_shape(plain, N=N, C=C, H=1, W=3), dtype, plain, layout, c0=c0, groups=groups)


def test_depthwise_filter_keeps_every_weight():
    packed = torchext.transdata(torch.ones(32, 1, 3, 3), "NCHW", "FRACTAL_Z", groups=32)
    assert packed.count_nonzero() == 288


@pytest.mark.parametrize("layout", ["FRACTAL_NZ", "FRACTAL_ZZ"])
@pytest.mark.parametrize(
    "shape", [(1,), (40,), (13, 64), (16, 40), (33, 17), (2, 1, 3, 1, 2, 17, 5), (523, 301)], ids=str
)
@every_width
def test_matrices(layout, shape, dtype):
    check_both_ways(shape, dtype, "ND", layout)


@pytest.mark.parametrize("plain", PLAIN_4D)
@pytest.mark.parametrize("layout", [layout for layout in SOURCES if SOURCES[layout] == PLAIN_4D])
def test_ranks_below_4(plain, layout):
    for shape in [(3,), (4, 3), (2, 4, 3), *([] if layout == "FRACTAL_Z_C04" else [(19,), (19, 18), (17, 19, 18)])]:
        check_both_ways(shape, torch.float16, plain, layout)


@every_layout
@pytest.mark.parametrize("store", STORAGES.values(), ids=STORAGES)
def test_strided_inputs(layout, store):
    plain = SOURCES[layout][0]
    for dtype in WIDTHS[:3]:
        check_both_ways(plain_shape(plain, layout, H=4), dtype, plain, layout, store)


@pytest.mark.parametrize(
    ("shape", "layout"),
    [((2, 67, 29, 31), "NC1HWC0"), ((2, 3, 97, 101), "NC1HWC0"), ((130, 70, 3, 3), "FRACTAL_Z")],
    ids=str,
)
@every_width
def test_sizes_that_are_split_among_threads(shape, layout, dtype, set_threads):
    set_threads(7)
    check_both_ways(shape, dtype, "NCHW", layout)


@pytest.mark.parametrize(
    "dtype", [*DTYPES, torch.float8_e4m3fn, torch.float8_e5m2, torch.complex64, torch.complex128], ids=str
)
def test_any_dtype_moves_bit_for_bit(dtype):
    for layout in ("NC1HWC0", "FRACTAL_Z", "FRACTAL_NZ"):
        check_both_ways((2, 35, 3, 7), dtype, "NCHW", layout)


@every_layout
@pytest.mark.parametrize("dtype", [None, torch.float16], ids=str)
def test_padding_is_zero_even_when_out_held_nan(layout, dtype):
    plain = SOURCES[layout][0]
    x = uniform(plain_shape(plain, layout, N=6, C=3))
    for groups in (1, 3) if layout in ("FRACTAL_Z", "FRACTAL_Z_3D") else (1,):
        expected = oracles.transdata(x, plain, layout, dtype=dtype, groups=groups)
        out = torch.full(expected.shape, NAN, dtype=expected.dtype)
        assert_same_bits(torchext.transdata(x, plain, layout, dtype=dtype, groups=groups, out=out), expected)


@every_layout
def test_gradient_is_the_opposite_conversion(layout):
    plain = SOURCES[layout][1]
    x = uniform(plain_shape(plain, layout)).requires_grad_()
    packed = torchext.transdata(x, plain, layout, dtype=torch.float16)
    upstream = uniform(packed.shape, torch.float16)
    (gradient,) = torch.autograd.grad(packed, x, upstream)
    assert_same(gradient, oracles.transdata(upstream, layout, plain, shape=x.shape, dtype=torch.float32))
    (gradient,) = torch.autograd.grad(torchext.transdata(packed, layout, plain, shape=x.shape), packed, x.half())
    assert_same(gradient, packed)


@pytest.mark.parametrize("source", DTYPES, ids=str)
def test_casts_equal_tensor_to(source):
    for dtype in DTYPES:
        if source.is_floating_point and dtype in (torch.uint8, torch.int8):
            continue
        # A float outside an integer dtype has no defined cast.
        bounded = source.is_floating_point and not dtype.is_floating_point and dtype != torch.bool
        x = uniform((35,), source, 0, 100) if bounded else edge_values(source)
        x = x[None, :, None, None].expand(2, -1, 3, 7).contiguous()
        packed = check(x, "NCHW", "NC1HWC0", assert_same, dtype=dtype)
        assert_same(
            torchext.transdata(torchext.transdata(x, "NCHW", "NC1HWC0"), "NC1HWC0", "NCHW", shape=x.shape, dtype=dtype),
            oracles.transdata(packed, "NC1HWC0", "NCHW", shape=x.shape),
        )


@pytest.mark.parametrize(("source", "dtype"), list(itertools.permutations(FLOATS, 2)), ids=str)
def test_float_casts_round_as_torch_does(source, dtype):
    x = (
        every_value(source)
        if source.itemsize == 2
        else torch.cat([random_bits((4096,), source), uniform((4096,), source)])
    )
    check(x.view(-1, 64), "ND", "FRACTAL_NZ", assert_same, dtype=dtype)


@every_layout
@pytest.mark.parametrize("codes", [torch.int8, torch.uint8], ids=str)
def test_quantization_per_tensor_and_along_each_axis(layout, codes):
    plain = SOURCES[layout][0]
    x = uniform(plain_shape(plain, layout))
    choices = [{"scale": 0.03}, {"scale": 0.02, "zero_point": 7}]
    for axis in range(x.ndim):
        shape = [size if other == axis else 1 for other, size in enumerate(x.shape)]
        scale, zero_point = uniform(shape, torch.float32, 0.01, 0.1), uniform(shape, torch.int32, 0, 100)
        choices += [
            {"scale": scale.double() / 3},
            {"scale": scale, "zero_point": zero_point},
            {"scale": 0.02, "zero_point": zero_point},
        ]
    for options in choices:
        packed = check(x, plain, layout, dtype=codes, **options)
        check(random_bits(packed.shape, codes), layout, plain, shape=x.shape, **options)
        check(random_bits(x.shape, codes), plain, layout, **options)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(("codes", "zero_point"), [(torch.int8, -3), (torch.uint8, 128), (torch.uint8, 255)], ids=str)
def test_quantization_rounds_half_to_even_saturates_and_sends_nan_to_the_zero_point(dtype, codes, zero_point):
    x = torch.cat([torch.arange(-300, 300).to(dtype) / 4, edge_values(dtype)])
    for scale in (0.5, 0.1, 1 / 3):
        check(x, "ND", "FRACTAL_NZ", dtype=codes, scale=scale, zero_point=zero_point)
        check(every_value(codes), "ND", "FRACTAL_NZ", dtype=dtype, scale=scale, zero_point=zero_point)
    special = torchext.transdata(
        tensor([NAN, INF, -INF], dtype), "NCHW", "NC1HWC0", c0=4, dtype=codes, scale=1.0, zero_point=zero_point
    )
    assert special.flatten().tolist() == [zero_point, torch.iinfo(codes).max, torch.iinfo(codes).min, 0]


def test_quantization_between_plain_formats_of_grouped_filters_and_while_unpacking():
    x, per_filter = uniform((12, 5, 3, 3)), uniform((12, 1, 1, 1), low=0.01, high=0.1)
    check(x, "NCHW", "HWCN", dtype=torch.int8, scale=per_filter, zero_point=3)
    packed = check(x, "NCHW", "FRACTAL_Z", groups=4, dtype=torch.int8, scale=per_filter)
    check(packed, "FRACTAL_Z", "NCHW", shape=x.shape, groups=4, scale=per_filter)
    check(
        uniform((12, 1, 3, 3, 16)), "NC1HWC0", "NCHW", shape=x.shape, dtype=torch.uint8, scale=per_filter, zero_point=9
    )


ACL_IDS = {
    "NCHW": 0,
    "NHWC": 1,
    "ND": 2,
    "CHWN": 14,
    "HWCN": 16,
    "NDHWC": 27,
    "NCDHW": 30,
    "DHWCN": 31,
    "NC1HWC0": 3,
    "NC1HWC0_C04": 12,
    "NDC1HWC0": 32,
    "FRACTAL_Z": 4,
    "FRACTAL_Z_3D": 33,
    "FRACTAL_Z_C04": 13,
    "FRACTAL_NZ": 29,
    "FRACTAL_ZZ": 28,
    "C1HWNCoC0": 25,
}
ALIASES = {"NC1HWC0": "5HD", "FRACTAL_NZ": "NZ", "FRACTAL_Z": "fz"}


@every_layout
def test_formats_by_member_name_alias_or_id(layout):
    spellings = [
        lambda name: torchext.Format[name],
        str.lower,
        str.upper,
        ACL_IDS.get,
        lambda name: ALIASES.get(name, name),
    ]
    for plain, spell in itertools.product(SOURCES[layout], spellings):
        x = uniform(plain_shape(plain, layout, C=3))
        assert_same(torchext.transdata(x, spell(plain), spell(layout)), oracles.transdata(x, plain, layout))


@pytest.mark.parametrize("c0", [None, 4])
def test_nc1hwc0_shorthands(c0):
    x = uniform((2, 19, 3, 5))
    packed = torchext.to_nc1hwc0(x, c0)
    assert_same(packed, oracles.transdata(x, "NCHW", "NC1HWC0", c0=c0))
    assert_same(torchext.from_nc1hwc0(packed, 19), x)


def test_lazily_conjugated_input():
    z = torch.complex(uniform((2, 5, 3, 3)), uniform((2, 5, 3, 3), seed=1))
    check(z.conj(), "NCHW", "NC1HWC0")
    check(z.conj().imag, "NCHW", "NC1HWC0")
