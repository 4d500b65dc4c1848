"""The one table of ops. Every test that must hold for all ops is parametrised over `OPS`.

`op.call(*op.sample())` runs a row through the Python API; `op.dispatcher_call(*op.sample())` gives the same call
as a `torch.ops` overload with its arguments.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from operator import attrgetter

import torch

import torchext

BATCH = -1
DEPTH = 6
COMPARISONS = ("eq", "ne", "gt", "ge", "lt", "le")
ARITHMETIC = ("maximum", "minimum", "squared_difference", "abs_difference", "pow", "div")
BINARY = ARITHMETIC + COMPARISONS
QUANTIZED = ("maximum", "minimum", "squared_difference", *COMPARISONS)


@dataclass(frozen=True)
class Input:
    """A tensor argument: uniform in `[low, high)`, with `BATCH` standing for the batch size in its shape."""

    shape: tuple
    low: float = -2
    high: float = 2
    whole: bool = False
    dtype: torch.dtype | None = None  # labels, codes and scales keep theirs, whatever the sample's dtype

    def make(self, batch, dtype, generator):
        shape = [batch if size == BATCH else size for size in self.shape]
        values = torch.empty(shape, dtype=torch.float64).uniform_(self.low, self.high, generator=generator)
        return (values.floor() if self.whole else values).to(self.dtype or dtype)


@dataclass(frozen=True, eq=False)
class Op:
    name: str
    path: str  # the function's name under `torchext`
    inputs: tuple[Input, ...]
    arguments: Callable = lambda *tensors: tensors  # from the tensors to the positional arguments
    options: dict = field(default_factory=dict)
    differentiable: bool = True
    tensor_options: tuple[str, ...] = ()  # keywords that take the last tensors
    function: Callable = field(init=False)

    def __post_init__(self):
        object.__setattr__(self, "function", attrgetter(self.path)(torchext))

    def __repr__(self):
        return self.name

    @property
    def batch_dims(self):
        """For each input, 0 if it leads with the batch axis, else None."""
        return tuple(0 if spec.shape[:1] == (BATCH,) else None for spec in self.inputs)

    def sample(self, batch=3, dtype=torch.float32, device="cpu", requires_grad=False):
        """Seeded inputs for a floating `dtype`; `requires_grad` marks those that can receive a gradient."""
        generator = torch.Generator().manual_seed(batch)
        return tuple(
            spec.make(batch, dtype, generator)
            .to(device)
            .requires_grad_(requires_grad and self.differentiable and spec.dtype is None)
            for spec in self.inputs
        )

    def bind(self, *tensors):
        """The positional and keyword arguments of the Python function."""
        positional = len(tensors) - len(self.tensor_options)
        keywords = dict(zip(self.tensor_options, tensors[positional:], strict=True))
        return self.arguments(*tensors[:positional]), {**self.options, **keywords}

    def call(self, *tensors):
        args, kwargs = self.bind(*tensors)
        return self.function(*args, **kwargs)

    def dispatcher_call(self, *tensors):
        """`(overload, args, kwargs)`, as `torch.library.opcheck` takes them."""
        args, kwargs = self.bind(*tensors)
        if self.path.startswith("quantized."):
            args = tuple(item for arg in args for item in (arg if isinstance(arg, tuple) else (arg,)))
        name = self.path.replace(".", "_")
        overload = torch._C._jit_resolve_packet(f"torchext::{name}", *args, **kwargs)
        return getattr(getattr(torch.ops.torchext, name), overload), args, kwargs


def operand(name, *shape):
    """An operand at which the op `name` is smooth, or for a comparison one with many ties."""
    if name in COMPARISONS:
        return Input(shape, whole=True)
    return Input(shape, 0.5, 2) if name in ("pow", "div") else Input(shape)


def labels(*shape, low=0, high=DEPTH):
    return Input(shape, low, high, whole=True, dtype=torch.int64)


def codes(dtype, *shape):
    return Input(shape, torch.iinfo(dtype).min, torch.iinfo(dtype).max + 1, whole=True, dtype=dtype)


def binary_rows(name):
    full, row, scalar = operand(name, BATCH, 4, 5), operand(name, 5), operand(name)
    number = 1.0 if name in COMPARISONS else 1.25

    def variant(suffix, inputs, *arguments, **options):
        return Op(name + suffix, name, inputs, *arguments, options=options, differentiable=name in ARITHMETIC)

    yield variant("", (full, full))
    yield variant("-row", (full, row))
    yield variant("-outer", (operand(name, BATCH, 4, 1), operand(name, BATCH, 1, 5)))
    yield variant("-0dim", (full, scalar))
    yield variant("-number_second", (full,), lambda a: (a, number))
    yield variant("-number_first", (full,), lambda b: (number, b))
    if name in ("maximum", "minimum"):
        yield from (variant(f"-ties_{ties}", (full, row), ties=ties) for ties in ("first", "second"))
    if name == "div":
        yield from (variant(f"-{mode}", (full, row), rounding_mode=mode) for mode in ("floor", "trunc"))
    if name == "pow":
        yield from (variant(f"-exponent_{p}", (full,), lambda a, p=p: (a, p)) for p in (2, 3, 0.5, -1))
    if name in COMPARISONS:
        yield variant("-float32", (full, row), dtype=torch.float32)


def reduction_rows():
    def fused(path, name, suffix, dim, **options):
        inputs = (operand(name, BATCH, 1, 5), operand(name, 4, 5))
        return Op(f"{path}-{name}{suffix}", path, inputs, lambda a, b: (name, a, b, dim), options, name in ARITHMETIC)

    yield from (fused("sum_of", name, "", [2]) for name in BINARY)
    yield from (fused("mean_of", name, "", [1, 2]) for name in ("squared_difference", "pow", "eq"))
    yield fused("sum_of", "maximum", "-over_batch", [0], keepdim=True)
    yield fused("sum_of", "abs_difference", "-float64", [-1], dtype=torch.float64)
    yield fused("mean_of", "squared_difference", "-all", None)
    x, positive = Input((BATCH, 4, 5)), operand("pow", BATCH, 4, 5)
    yield Op("sum_of-number_first", "sum_of", (positive,), lambda b: ("div", 1.25, b, [1]))
    yield Op("mean_of-number_second", "mean_of", (positive,), lambda a: ("pow", a, 2.5, [2]))
    yield Op("sum_to_shape", "sum_to_shape", (x,), lambda x: (x, [x.shape[0], 1, 5]))
    yield Op("sum_to_shape-over_batch", "sum_to_shape", (x,), lambda x: (x, [4, 1]))


def unary_rows():
    x = (Input((BATCH, 4, 5), 0.5, 2),)
    affine = {"scale": 1.5, "shift": 0.25}
    yield Op("power", "power", x, options={"exponent": 2.5, **affine})
    yield Op("power-square", "power", x, options={"exponent": 2.0})
    for name in ("exp", "log"):
        yield Op(name, name, x)
        yield Op(f"{name}-base", name, x, options={"base": 3.0, **affine})


def one_hot_rows():
    valid, stray = labels(BATCH, 4), labels(BATCH, 4, low=-DEPTH - 2, high=DEPTH + 2)

    def plain(suffix, indices, **options):
        return Op(f"one_hot{suffix}", "one_hot", (indices,), lambda i: (i, DEPTH), options, differentiable=False)

    yield plain("", valid)
    yield plain("-smoothed", valid, on_value=0.9, off_value=0.02, axis=1)
    yield plain("-ignore_index", labels(BATCH, 4, low=-1), ignore_index=-1, dtype=torch.float32)
    yield from (plain(f"-{rule}", stray, out_of_range=rule) for rule in ("off", "wrap"))
    yield Op("one_hot-tensor_values", "one_hot", (valid, Input(()), Input(())), lambda i, on, off: (i, DEPTH, on, off))

    def summed(suffix, *inputs, **options):
        weighted = len(inputs) == 2
        return Op(f"one_hot_sum{suffix}", "one_hot_sum", inputs, lambda i, *w: (i, DEPTH, *w), options, weighted)

    yield summed("-counts", valid)
    yield summed("-dice", valid, Input((BATCH, DEPTH, 4)), axis=1, dim=[2], ignore_index=2)
    yield summed("-codebook", labels(BATCH, 1), Input((BATCH, 1, 5)), axis=1, dim=[0])
    yield summed("-wrap", stray, Input((BATCH, 4, 1)), dim=[1], keepdim=True, out_of_range="wrap")


def layout_rows():
    def pack(src, dst, spec, suffix="", differentiable=True, **options):
        return Op(
            f"transdata-{src}-{dst}{suffix}", "transdata", (spec,), lambda x: (x, src, dst), options, differentiable
        )

    image, volume, matrices = Input((BATCH, 5, 2, 3)), Input((BATCH, 5, 2, 1, 3)), Input((BATCH, 3, 5))
    yield pack("NCHW", "NHWC", image)
    yield pack("NCHW", "NC1HWC0", image)
    yield pack("NHWC", "NC1HWC0", image, c0=2)
    yield pack("NCHW", "NC1HWC0_C04", image)
    yield pack("NCDHW", "NDC1HWC0", volume, c0=4)
    yield pack("NCHW", "FRACTAL_Z", image, c0=4)
    yield pack("NCHW", "FRACTAL_Z", Input((6, 2, 1, 2)), "-groups", c0=4, groups=3)
    yield pack("NCDHW", "FRACTAL_Z_3D", volume, c0=4)
    yield pack("NHWC", "FRACTAL_Z_C04", image, c0=8)
    yield pack("ND", "FRACTAL_NZ", matrices, c0=4)
    yield pack("ND", "FRACTAL_ZZ", matrices, c0=4)
    yield pack("NCHW", "C1HWNCoC0", image, c0=2)
    yield pack("NCHW", "NC1HWC0", image, "-cast", dtype=torch.float64)
    yield pack("NCHW", "NC1HWC0", image, "-quantize", False, dtype=torch.int8, scale=0.02, zero_point=3)
    yield pack("NCHW", "NHWC", codes(torch.uint8, BATCH, 5, 2, 3), "-dequantize", False, scale=0.02, zero_point=3)
    yield Op(
        "transdata-NCHW-NC1HWC0-per_channel",
        "transdata",
        (image, Input((1, 5, 1, 1), 0.01, 0.05, dtype=torch.float32)),
        lambda x: (x, "NCHW", "NC1HWC0"),
        {"dtype": torch.int8},
        differentiable=False,
        tensor_options=("scale",),
    )
    yield Unpack(
        "transdata-NC1HWC0-NCHW",
        "transdata",
        (Input((BATCH, 2, 2, 3, 4)),),
        lambda y: (y, "NC1HWC0", "NCHW"),
        {"shape": (5, 2, 3)},
    )
    yield Unpack(
        "transdata-FRACTAL_NZ-ND",
        "transdata",
        (Input((BATCH, 2, 1, 16, 4)),),
        lambda y: (y, "FRACTAL_NZ", "ND"),
        {"shape": (3, 5)},
    )


class Unpack(Op):
    """A row whose `shape` option lacks the batch size, which comes from the input."""

    def bind(self, storage):
        return self.arguments(storage), {"shape": [storage.shape[0], *self.options["shape"]]}


def quantized_rows():
    def row(name, dtype, suffix=""):
        out_q = () if name in COMPARISONS else ((0.11, 7),)
        inputs = (codes(dtype, BATCH, 4, 5), codes(dtype, 5))
        path = f"quantized.{name}"
        return Op(path + suffix, path, inputs, lambda a, b: (a, (0.02, 100), b, (0.03, 90), *out_q), {}, False)

    yield from (row(name, torch.uint8) for name in QUANTIZED)
    yield from (row(name, torch.int8, "-int8") for name in ("maximum", "lt"))


OPS = [
    *(row for name in BINARY for row in binary_rows(name)),
    *reduction_rows(),
    *unary_rows(),
    *one_hot_rows(),
    *layout_rows(),
    *quantized_rows(),
]
DIFFERENTIABLE_OPS = [op for op in OPS if op.differentiable]
# For slow checks: each function's first row, a differentiable one if it has any.
ONE_ROW_PER_FUNCTION = list({op.path: op for op in [*reversed(OPS), *reversed(DIFFERENTIABLE_OPS)]}.values())
