"""The layers: their values against plain float64 torch, and the habits of torch's own modules."""

import copy
import itertools
import math
import pickle

import pytest
import torch
import torch.nn.functional as F
from layer_table import CLASSES, IGNORED, LAYERS, labels, positive_maps, probabilities_and_partial_labels
from probes import allocations
from torch.testing import assert_close

from torchext import nn

HALVES = [torch.float16, torch.bfloat16]
every_layer = pytest.mark.parametrize(("name", "factory", "inputs"), LAYERS, ids=[name for name, *_ in LAYERS])


def plain_gem(x, p, eps=1e-6):
    """In logarithms, so that no exponent overflows."""
    logs = x.clamp(min=eps).log().flatten(2)
    return (((p * logs).logsumexp(2) - math.log(logs.shape[2])) / p).exp()


def plain_dice(
    probabilities, targets, ignore_index=None, eps=1e-5, batch=False, skip_absent=False, weight=None, reduction="mean"
):
    classes = probabilities.shape[1]
    targets = targets.reshape(len(targets), 1, -1)
    counted = torch.ones_like(targets, dtype=torch.bool) if ignore_index is None else targets != ignore_index
    truth = (targets == torch.arange(classes)[:, None]) & counted
    probabilities = probabilities.reshape(truth.shape).where(counted, 0)
    axes = (0, 2) if batch else 2
    true = truth.sum(axes).double()
    losses = 1 - (2 * (probabilities * truth).sum(axes) + eps) / (probabilities.sum(axes) + true + eps)
    factors = torch.as_tensor([1.0] * classes if weight is None else weight) * ((true > 0) | (not skip_absent))
    losses = losses * factors
    return {"none": losses, "sum": losses.sum(), "mean": losses.sum() / factors.sum()}[reduction]


# What each row of LAYERS computes, from its inputs and then its parameters.
ORACLES = {
    "OneHot": lambda i: (F.one_hot(i, CLASSES).double() * 0.875 + 0.025).movedim(-1, 1),
    "OneHot-learned": lambda i, on: F.one_hot(i, CLASSES) * (on - 0.025) + 0.025,
    "Power": lambda x: (0.5 * x + 1) ** 2.5,
    "Exp": lambda x: 2 ** (0.5 * x - 1),
    "Log": lambda x: (2 * x + 1).log10(),
    "TransData": lambda x: F.pad(x, (0, 0, 0, 0, 0, 3)).unflatten(1, (2, 4)).movedim(2, -1),
    "GeM": plain_gem,
    "LearnedClip": lambda x, bound: x.clamp(min=0).clamp(max=bound),
    "DiceLoss": plain_dice,
    "DiceLoss-options": lambda x, i: plain_dice(x, i, IGNORED, 1e-5, True, True, [1.0, 2.0, 0.5, 0.0, 3.0]),
}


def leaves(tensors, dtype):
    return [x.detach().to(dtype).requires_grad_() if x.is_floating_point() else x for x in tensors]


def with_gradients(result, tensors):
    """The result, and its gradients under an uneven upstream that every dtype holds exactly."""
    wanted = [x for x in tensors if x.requires_grad]
    upstream = (torch.arange(result.numel()) % 4 + 1).view(result.shape).to(result.dtype) / 4
    return [result, *(torch.autograd.grad(result, wanted, upstream) if wanted else ())]


def assert_matches(layer, oracle, inputs, dtype=torch.float32):
    """The result and all gradients equal the float64 oracle's, to the tolerance of their own dtypes."""
    inputs = leaves(inputs, dtype)
    tensors = [*inputs, *layer.parameters()]
    exact = leaves(tensors, torch.float64)
    actual = with_gradients(layer(*inputs), tensors)
    for got, expected in zip(actual, with_gradients(oracle(*exact), exact), strict=True):
        assert_close(got, expected.to(got.dtype))


def large_allocations(work, nbytes):
    """How many allocations of at least `nbytes` `work` makes."""
    return sum(size >= nbytes for size in allocations(work))


class TestEveryLayer:
    def test_the_table_has_every_layer(self):
        assert {type(factory()).__name__ for _, factory, _ in LAYERS} == set(nn.__all__)

    @every_layer
    @pytest.mark.parametrize("dtype", [torch.float32, torch.float64, *HALVES], ids=str)
    def test_values_and_gradients(self, name, factory, inputs, dtype):
        assert_matches(factory(), ORACLES[name], inputs(3), dtype)

    @pytest.mark.parametrize(("name", "factory", "inputs"), [row for row in LAYERS if row[0] != "OneHot"])
    def test_second_derivatives_and_forward_mode(self, name, factory, inputs):
        layer = factory().double()
        parameters = dict(layer.named_parameters())
        inputs = [x[..., :2, :2] for x in inputs(1)]

        def call(*tensors):
            values = dict(zip(parameters, tensors[len(inputs) :], strict=True))
            return torch.func.functional_call(layer, values, tensors[: len(inputs)])

        tensors = leaves([*inputs, *parameters.values()], torch.float64)
        assert torch.autograd.gradcheck(call, tensors, check_forward_ad=True)
        assert torch.autograd.gradgradcheck(call, tensors, fast_mode=True)

    @every_layer
    def test_inputs_are_not_changed(self, name, factory, inputs):
        given = inputs(2)
        factory()(*given)
        assert_close(given, inputs(2), rtol=0, atol=0)

    @every_layer
    def test_an_empty_batch(self, name, factory, inputs):
        result = factory()(*inputs(0))
        assert_close(result, torch.zeros(() if "Dice" in name else (0, *factory()(*inputs(1)).shape[1:])))

    @every_layer
    @pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda layer: pickle.loads(pickle.dumps(layer))])
    def test_a_copy_is_equal_and_independent(self, name, factory, inputs, duplicate):
        layer = factory()
        for tensor in layer.state_dict().values():
            tensor.mul_(1.25)
        expected = layer(*inputs(2))
        twin = duplicate(layer)
        layer.reset_parameters()
        assert repr(twin) == repr(layer)
        assert torch.equal(twin(*inputs(2)), expected)
        assert torch.equal(layer(*inputs(2)), factory()(*inputs(2)))

    @every_layer
    def test_state_dict_round_trip(self, name, factory, inputs):
        keys = {
            "OneHot-learned": {"on_value", "off_value"},
            "GeM": {"p"},
            "LearnedClip": {"bound"},
            "DiceLoss-options": {"weight"},
        }
        trained, fresh = factory(), factory()
        assert set(trained.state_dict()) == keys.get(name, set())
        for tensor in trained.state_dict().values():
            tensor.add_(0.25)
        fresh.load_state_dict(trained.state_dict())
        assert torch.equal(fresh(*inputs(2)), trained(*inputs(2)))

    @every_layer
    def test_shapes_on_the_meta_device(self, name, factory, inputs):
        result = factory().to("meta")(*(x.to("meta") for x in inputs(2)))
        expected = factory()(*inputs(2))
        assert (result.device.type, result.shape, result.dtype) == ("meta", expected.shape, expected.dtype)

    @every_layer
    @pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
    def test_autocast_changes_nothing(self, name, factory, inputs, dtype):
        layer, given = factory(), leaves(inputs(2), dtype)
        with torch.autocast("cpu"):
            result = layer(*given)
        assert_close(result, layer(*given), rtol=0, atol=0)

    @pytest.mark.parametrize(("backend", "batches"), [("aot_eager", (2, 3)), ("inductor", (2,))])
    def test_all_compile_into_one_graph(self, backend, batches):
        layers = torch.nn.ModuleList(factory() for _, factory, _ in LAYERS)

        def run_all(all_inputs):
            return [layer(*inputs) for layer, inputs in zip(layers, all_inputs, strict=True)]

        torch.compiler.reset()
        compiled = torch.compile(run_all, backend=backend, fullgraph=True, dynamic=len(batches) > 1)
        for batch in batches:
            all_inputs = [leaves(inputs(batch), torch.float32) for *_, inputs in LAYERS]
            tensors = [*itertools.chain(*all_inputs), *layers.parameters()]
            with torch.compiler.set_stance("default" if batch == batches[0] else "fail_on_recompile"):
                results = compiled(all_inputs)
            actual, expected = (torch.cat([y.flatten() for y in ys]) for ys in (results, run_all(all_inputs)))
            assert_close(with_gradients(actual, tensors), with_gradients(expected, tensors))


class TestConstruction:
    stateful = pytest.mark.parametrize(
        ("factory", "key", "value"),
        [
            (lambda **where: nn.GeM(2, **where), "p", 2.0),
            (lambda **where: nn.LearnedClip(0.1, **where), "bound", 0.1),
            (lambda **where: nn.DiceLoss(weight=[0.1, 2], **where), "weight", [0.1, 2.0]),
        ],
        ids=["GeM", "LearnedClip", "DiceLoss"],
    )

    @stateful
    @pytest.mark.parametrize("dtype", [None, torch.float64, torch.bfloat16], ids=str)
    def test_device_and_dtype(self, factory, key, value, dtype):
        expected = {key: torch.tensor(value, dtype=dtype)}
        assert_close(factory(dtype=dtype).state_dict(), expected, rtol=0, atol=0)
        layer = factory(device="meta", dtype=dtype)
        assert getattr(layer, key).is_meta
        layer.to_empty(device="cpu").reset_parameters()
        assert_close(layer.state_dict(), expected, rtol=0, atol=0)

    @stateful
    def test_under_a_meta_default_device(self, factory, key, value):
        with torch.device("meta"):
            layer = factory()
        assert getattr(layer, key).is_meta
        layer.to_empty(device="cpu").reset_parameters()
        assert_close(getattr(layer, key).detach(), torch.tensor(value))

    def test_a_given_tensor_is_copied_and_restored(self):
        scale = torch.tensor([0.5, 0.25]).view(1, 2, 1, 1)
        layer = nn.TransData("NCHW", "NHWC", dtype=torch.int8, scale=scale, device="meta")
        scale.zero_()
        layer.to_empty(device="cpu").reset_parameters()
        assert list(layer.state_dict()) == ["scale"]
        assert layer(torch.ones(1, 2, 1, 1)).tolist() == [[[[2, 4]]]]

    @pytest.mark.parametrize(
        ("layer", "text"),
        [
            (nn.OneHot(torch.tensor(3)), "OneHot(depth=3, on_value=1, off_value=0, axis=-1, out_of_range='error')"),
            (nn.Power(2.0), "Power(exponent=2.0, scale=1.0, shift=0.0)"),
            (nn.Exp(), "Exp(scale=1.0, shift=0.0)"),
            (nn.Log(2.0), "Log(base=2.0, scale=1.0, shift=0.0)"),
            (nn.TransData("NCHW", "5HD", c0=8), "TransData(src='NCHW', dst='5HD', c0=8, groups=1)"),
            (nn.GeM(device="meta"), "GeM(p=3.0, eps=1e-06)"),
            (nn.LearnedClip(), "LearnedClip(init=6.0)"),
            (
                nn.DiceLoss(0, weight=[1, 2]),
                "DiceLoss(ignore_index=0, eps=1e-05, batch=False, skip_absent=False, "
                "weight=<tensor of shape [2]>, reduction='mean')",
            ),
        ],
    )
    def test_repr(self, layer, text):
        assert repr(layer) == text

    @pytest.mark.parametrize(
        ("call", "message"),
        [
            (lambda: nn.GeM(0), "GeM: p must be finite and not zero, but got 0"),
            (lambda: nn.GeM(eps=-1), "GeM: eps must be finite and not negative, but got -1"),
            (lambda: nn.GeM()(torch.ones(2, 3, 4)), r"GeM: x must be of shape \[N, C, H, W\], but got .*\[2, 3, 4\]"),
            (lambda: nn.GeM()(torch.ones(1, 1, 1, 1).long()), "GeM: x must be floating point, but got torch.int64"),
            (lambda: nn.LearnedClip(math.nan), "LearnedClip: init must be finite and not negative, but got nan"),
            (lambda: nn.DiceLoss(eps=-1), "DiceLoss: eps must be finite and not negative"),
            (lambda: nn.DiceLoss(reduction="avg"), "DiceLoss: reduction must be one of .*'sum'.* but got 'avg'"),
            (lambda: nn.DiceLoss(weight=[[1.0]]), r"DiceLoss: weight must be of shape \[C\]"),
            (lambda: nn.DiceLoss(weight=[1, -1]), "DiceLoss: weight must be finite and not negative, but got -1"),
            (lambda: nn.DiceLoss(weight=[1])(torch.ones(1, 2), torch.tensor([0])), "each of 2 classes, but got 1"),
            (lambda: nn.DiceLoss()(torch.ones(2), torch.tensor(0)), r"probabilities must be of shape \[N, C, ...\]"),
            (lambda: nn.DiceLoss()(torch.tensor([[1]]), torch.tensor([0])), "probabilities must be floating point"),
            (lambda: nn.DiceLoss()(torch.ones(1, 2), torch.zeros(1)), "labels must be integers, but got torch.float32"),
            (
                lambda: nn.DiceLoss()(torch.ones(2, 3, 4), torch.zeros(2, 1, 4).long()),
                r"labels must be of shape \[2, 4\] for probabilities of shape \[2, 3, 4\], but got \[2, 1, 4\]",
            ),
        ],
    )
    def test_bad_input_is_refused_by_name(self, call, message):
        with pytest.raises(ValueError, match=message):
            call()


class TestFunctionLayers:
    def test_one_hot_passes_its_options_on(self):
        layer = nn.OneHot(3, 5, 1, dtype=torch.int8, ignore_index=1, out_of_range="wrap")
        expected = torch.tensor([[1, 1, 5], [0, 0, 0], [1, 1, 1]], dtype=torch.int8)
        assert_close(layer(torch.tensor([-1, 1, 7])), expected)

    def test_one_hot_infers_a_depth_on_each_call(self):
        layer = nn.OneHot()
        for indices in (torch.tensor([1, 0]), torch.tensor([4])):
            assert_close(layer(indices), F.one_hot(indices))

    def test_transdata_unpacks_to_its_own_shape_or_the_calls(self):
        pack, unpack = nn.TransData("NCHW", "NC1HWC0"), nn.TransData("NC1HWC0", "NCHW", shape=[2, CLASSES, 6, 7])
        (usual,), (last,) = positive_maps(2), positive_maps(1)
        assert torch.equal(unpack(pack(last), last.shape), last)
        assert torch.equal(unpack(pack(usual)), usual)


class TestGeM:
    @pytest.mark.parametrize(
        ("dtype", "magnitude", "p"),
        [
            (torch.float16, 4e4, 3.0),
            (torch.float16, 4e4, 20.0),
            (torch.float16, 1e-4, 20.0),
            (torch.bfloat16, 1e30, 3.0),
            (torch.float32, 1e30, 3.0),
            (torch.float32, 1e-5, 64.0),
            (torch.float32, 1e-5, -64.0),
            (torch.float64, 1e200, 3.0),
        ],
    )
    def test_powers_beyond_the_dtypes_range(self, dtype, magnitude, p):
        layer = nn.GeM(p, dtype=torch.promote_types(dtype, torch.float32))
        (x,) = leaves([positive_maps(2)[0].double() * magnitude], dtype)
        exact = leaves([x, layer.p], torch.float64)
        actual = with_gradients(layer(x), [x, layer.p])
        expected = with_gradients(plain_gem(*exact), exact)
        # In units of the input, or the absolute tolerance would hide the small cases.
        for got, wanted, unit in zip(actual, expected, (magnitude, 1, magnitude), strict=True):
            rounded = wanted.to(got.dtype)
            assert_close((got.double() / unit).to(got.dtype), (rounded.double() / unit).to(got.dtype))

    def test_compiled_powers_beyond_the_dtypes_range(self):
        x = positive_maps(2)[0] * 1e30
        compiled = torch.compile(nn.GeM(), backend="aot_eager", fullgraph=True)
        assert_close(compiled(x), plain_gem(x.double(), 3).float())

    @pytest.mark.parametrize("dtype", HALVES, ids=str)
    @pytest.mark.parametrize("p", [0.25, 3.0])
    def test_a_half_layer_on_sparse_and_dead_maps(self, dtype, p):
        x = torch.zeros(1, 2, 4, 4)
        x[0, 0, 0, :2] = 1000
        assert_matches(nn.GeM(p, dtype=dtype), plain_gem, [x], dtype)
        assert nn.GeM(p, dtype=dtype)(x.to(dtype)).dtype == dtype

    def test_special_values_stay_in_their_map(self):
        x = torch.tensor([[math.inf, 1], [math.nan, 1], [-math.inf, 0], [2, 2]]).view(1, 4, 1, 2)
        assert_close(nn.GeM()(x), torch.tensor([[math.inf, math.nan, 1e-6, 2]]), rtol=1e-6, atol=0, equal_nan=True)
        assert nn.GeM(eps=0)(torch.zeros(1, 1, 2, 2)).item() == 0

    def test_x_gets_the_gradient_at_eps(self):
        x = torch.tensor([0.25, 0.5, 1.0, 2.0]).view(1, 1, 2, 2).requires_grad_()
        nn.GeM(1, eps=0.5)(x).backward()
        assert_close(x.grad.flatten(), torch.tensor([0, 0.25, 0.25, 0.25]))

    def test_channels_last(self):
        assert_matches(nn.GeM(), plain_gem, [positive_maps(2)[0].contiguous(memory_format=torch.channels_last)])

    def test_forward_allocates_one_tensor_of_the_inputs_size(self):
        x = torch.ones(4, 16, 64, 64, requires_grad=True)
        assert large_allocations(lambda: nn.GeM()(x), x.nbytes) == 1


class TestLearnedClip:
    def test_x_gets_the_gradient_at_both_ends(self):
        layer, x = nn.LearnedClip(), torch.tensor([-1.0, 0, 3, 6, 7, 8], requires_grad=True)
        y = layer(x)
        y.sum().backward()
        assert (y.tolist(), x.grad.tolist(), layer.bound.grad.item()) == ([0, 0, 3, 6, 6, 6], [0, 1, 1, 1, 0, 0], 2)

    def test_the_bounds_gradient_is_not_summed_in_half(self):
        layer = nn.LearnedClip()
        y = layer(torch.full((70_000,), 7.0, dtype=torch.float16))
        y.backward(torch.ones_like(y))
        assert (y.dtype, layer.bound.grad.item()) == (torch.float16, 70_000)


class TestDiceLoss:
    @pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
    @pytest.mark.parametrize("weight", [None, torch.tensor([1.0, 2.0, 0.5, 0.0, 3.0])], ids=["even", "weighted"])
    @pytest.mark.parametrize("skip_absent", [False, True])
    @pytest.mark.parametrize("batch", [False, True])
    def test_every_option(self, batch, skip_absent, weight, reduction):
        options = {"batch": batch, "skip_absent": skip_absent, "weight": weight, "reduction": reduction}
        probabilities, targets = probabilities_and_partial_labels(3)
        targets[0][targets[0] == 1] = 0  # Absent from one sample, but not from the batch.
        layer = nn.DiceLoss(IGNORED, 0.5, **options)
        assert_matches(layer, lambda x, i: plain_dice(x, i, IGNORED, 0.5, **options), [probabilities, targets])

    @pytest.mark.parametrize("positions", [(), (9,), (2, 3, 4)])
    @pytest.mark.parametrize("label_dtype", [torch.bool, torch.uint8, torch.int32], ids=str)
    def test_any_rank_and_label_dtype(self, positions, label_dtype):
        generator = torch.Generator().manual_seed(0)
        probabilities = torch.rand(3, *positions, 2, generator=generator).movedim(-1, 1)
        targets = torch.randint(2, (3, *positions), generator=generator).to(label_dtype)
        assert_matches(nn.DiceLoss(), plain_dice, [probabilities, targets])

    def test_ignoring_a_real_class(self):
        assert_matches(nn.DiceLoss(0), lambda x, i: plain_dice(x, i, 0), [*positive_maps(2), *labels(2)])

    def test_nan_at_ignored_positions_does_not_spread(self):
        probabilities, targets = probabilities_and_partial_labels(2)
        probabilities.masked_fill_((targets == IGNORED)[:, None], math.nan)
        assert_matches(nn.DiceLoss(IGNORED), lambda x, i: plain_dice(x, i, IGNORED), [probabilities, targets])

    @pytest.mark.parametrize("options", [{}, {"skip_absent": True}, {"skip_absent": True, "eps": 0}], ids=str)
    def test_nothing_to_count_gives_zero(self, options):
        (x,) = leaves(positive_maps(2), torch.float32)
        loss = nn.DiceLoss(IGNORED, **options)(x, torch.full((2, 6, 7), IGNORED))
        assert_close(with_gradients(loss, [x]), [torch.zeros(()), torch.zeros_like(x)])

    @pytest.mark.parametrize("dtype", HALVES, ids=str)
    def test_sums_beyond_a_half_types_range(self, dtype):
        inputs = [torch.full((1, 2, 200_000), 0.5, dtype=dtype), torch.zeros(1, 200_000, dtype=torch.uint8)]
        assert_close(nn.DiceLoss(reduction="none").to(dtype)(*inputs), torch.tensor([[1 / 3, 1]]))

    @pytest.mark.parametrize("label", [-1, 7])
    def test_a_label_out_of_range_raises(self, label):
        with pytest.raises(RuntimeError, match=str(label)):
            nn.DiceLoss(IGNORED)(torch.ones(1, 2, 3), torch.tensor([[0, label, IGNORED]]))

    @pytest.mark.parametrize("ignore_index", [None, 0])
    @pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
    @pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last_3d], ids=str)
    def test_the_gradient_is_the_only_large_allocation(self, ignore_index, dtype, layout):
        x = torch.ones(2, 32, 32, 32, 32, dtype=dtype).contiguous(memory_format=layout).requires_grad_()
        targets = torch.arange(32).expand(2, 32, 32, 32).contiguous()
        # A quarter of x would also catch a one-hot of bools.
        assert large_allocations(lambda: nn.DiceLoss(ignore_index)(x, targets).backward(), x.nbytes // 4) == 1
