"""torch.compile. Each graph holds many ops, since compiling is what takes the time."""

import pytest
import torch
from op_table import BINARY, DEPTH
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.testing import CompileCounterWithBackend
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.testing import assert_close

import torchext

from .cases import (
    CASES,
    DIFFERENTIABLE,
    DISTINCT,
    ONE_EACH,
    Together,
    every_differentiable_case,
    every_distinct_case,
    expected_outcome,
    one_case_each,
    outcomes,
)
from .departures import GRADIENTS, VALUES, Departures, assert_exact

BATCHES = (19, 37)  # no other axis has these sizes, so the compiler cannot take two sizes for one


@pytest.fixture(autouse=True)
def fresh_dynamo():
    torch.compiler.reset()


def compile_quickly(function, **options):
    return torch.compile(function, fullgraph=True, backend="aot_eager", **options)


def outcomes_under_inductor(cases):
    together = Together(cases)
    return outcomes(torch.compile(together, fullgraph=True), together.sample(requires_grad=True))


@pytest.fixture(scope="module")
def inductor_outcomes():
    return outcomes_under_inductor(ONE_EACH)


@one_case_each
def test_inductor_gives_the_values_gradients_and_strides_of_eager(case, inductor_outcomes):
    assert_close(inductor_outcomes[case.name], expected_outcome(case), check_stride=True)


@pytest.mark.large
def test_inductor_on_every_case():
    assert_close(
        outcomes_under_inductor(CASES), {case.name: expected_outcome(case) for case in CASES}, check_stride=True
    )


@pytest.fixture(scope="module")
def dynamic_outcomes():
    together = Together(DISTINCT)
    compiled = compile_quickly(together, dynamic=True)
    first = outcomes(compiled, together.sample(BATCHES[0], requires_grad=True))
    with torch.compiler.set_stance("fail_on_recompile"):
        return first, outcomes(compiled, together.sample(BATCHES[1], requires_grad=True))


@every_distinct_case
def test_a_new_batch_size_needs_no_recompile(case, dynamic_outcomes):
    assert_close([found[case.name] for found in dynamic_outcomes], [expected_outcome(case, n) for n in BATCHES])


def test_a_new_image_size_needs_no_recompile_and_channels_last_is_kept():
    clip, pool, dice = torchext.nn.LearnedClip(0.8), torchext.nn.GeM(), torchext.nn.DiceLoss()

    def network(x, labels):
        clipped = clip(x)
        unpacked = torchext.from_nc1hwc0(torchext.to_nc1hwc0(clipped), x.shape[1])
        targets = torchext.one_hot(labels, x.shape[1], 0.9, 0.02, 1)
        error = torchext.mean_of("squared_difference", unpacked, targets, None)
        return clipped, error + pool(x).sum() + dice(x, labels)

    def run(function, n, h, w):
        torch.manual_seed(0)
        x = torch.rand(n, 5, h, w).to(memory_format=torch.channels_last).requires_grad_()
        clipped, loss = function(x, torch.randint(5, (n, h, w)))
        return clipped.stride(), clipped, loss, torch.autograd.grad(loss, (x, clip.bound, pool.p))

    compiled = torch.compile(network, fullgraph=True, dynamic=True)
    assert_close(run(compiled, 2, 6, 7), run(network, 2, 6, 7))
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_close(run(compiled, 3, 9, 8), run(network, 3, 9, 8))


@pytest.fixture(scope="module")
def compiled_autograd_outcomes():
    together, backend = Together(DIFFERENTIABLE), CompileCounterWithBackend("aot_eager")
    with torch._dynamo.compiled_autograd._enable(torch.compile(backend=backend, fullgraph=True), dynamic=False):
        found = outcomes(together, together.sample(requires_grad=True))
    assert backend.frame_count == 1
    return found


@every_differentiable_case
def test_compiled_autograd(case, compiled_autograd_outcomes):
    assert_close(compiled_autograd_outcomes[case.name], expected_outcome(case))


@pytest.fixture(scope="module")
def compiled_departures():
    module = Departures(VALUES | GRADIENTS)

    def run(function):
        inputs = module.sample()
        leaves = [inputs[name][-1].requires_grad_() for name in GRADIENTS]
        results = function(inputs)
        gradients = torch.autograd.grad(
            [results[name] for name in GRADIENTS], leaves, [g for *_, g in GRADIENTS.values()]
        )
        return results | dict(zip(GRADIENTS, gradients, strict=True))

    return run(torch.compile(module, fullgraph=True)), run(module)


@pytest.mark.parametrize("name", VALUES)
def test_inductor_keeps_the_departures(name, compiled_departures):
    assert_exact(*(found[name] for found in compiled_departures))


@pytest.mark.parametrize("name", GRADIENTS)
def test_inductor_keeps_the_departures_of_gradients(name, compiled_departures):
    assert_close(*(found[name] for found in compiled_departures))


def test_depth_is_inferred_anew_for_each_call():
    def encode(labels):
        return torchext.one_hot(labels, on_value=0.5) * 2, torchext.one_hot_sum(labels, None, ignore_index=9)

    compiled = torch.compile(encode, fullgraph=True)
    for labels in torch.tensor([[0, 2, 1], [9, 0, 4], [0, 0, 0]]):
        assert_close(compiled(labels), encode(labels))


def test_depth_may_be_a_tensor():
    compiled, labels = compile_quickly(lambda i, depth: torchext.one_hot(i, depth)), torch.tensor([0, 2])
    for depth in (3, 5):
        assert_close(compiled(labels, torch.tensor(depth)), torchext.one_hot(labels, depth))


def test_bad_values_raise_from_compiled_code_which_then_still_works():
    def function(labels, counted, divisors):
        quotients = [torchext.div(labels, divisors, rounding_mode=mode) for mode in ("floor", "trunc")]
        return torchext.one_hot(labels, DEPTH).sum(1) + sum(quotients), torchext.one_hot_sum(counted, DEPTH)

    compiled = torch.compile(function, fullgraph=True)
    good = [torch.ones(100_000, dtype=torch.int64) for _ in range(3)]
    for position, value, message in [(0, 6, "index 6 is out"), (1, -1, "index -1 is out"), (2, 0, "ZeroDivision")]:
        bad = [x.clone() for x in good]
        bad[position][-1] = value
        with pytest.raises(RuntimeError, match=message):
            compiled(*bad)
    assert_close(compiled(*good), function(*good))


BAD_CALLS = {
    "shapes": lambda x: torchext.maximum(x, x[:, :2]),
    "ties": lambda x: torchext.maximum(x, x, ties="third"),
    "number": lambda x: torchext.div(x.byte(), 300, rounding_mode="floor"),
    "operand": lambda x: torchext.pow(x, "2"),
    "dim": lambda x: torchext.sum_of("pow", x, x, 2),
    "indices": lambda x: torchext.one_hot(x, 3),
    "format": lambda x: torchext.transdata(x, "NCHW", "NOPE"),
    "scale": lambda x: torchext.transdata(x, "ND", "NZ", dtype=torch.int8, scale=-1.0),
}


@pytest.mark.parametrize("call", BAD_CALLS.values(), ids=BAD_CALLS)
def test_a_bad_call_gets_the_message_of_eager(call):
    x = torch.ones(2, 3)
    with pytest.raises((RuntimeError, TypeError, ValueError, IndexError)) as eager:
        call(x)
    # As for built-in ops, the compiler may wrap an error that it meets while tracing.
    with pytest.raises((eager.type, RuntimeError)) as compiled:
        torch.compile(call, backend="aot_eager")(x)
    assert str(eager.value) in str(compiled.value).replace("\\'", "'")


def test_out_is_filled():
    def fill(a, b, labels):
        outs = {name: torch.empty(3, 4, dtype=torch.float64) for name in BINARY}
        for name, out in outs.items():
            getattr(torchext, name)(a, b, out=out)
        encoded = torchext.one_hot(labels, 3, out=torch.empty(2, 3))
        packed = torchext.transdata(a, "ND", "NZ", c0=4, out=torch.empty(1, 1, 16, 4))
        torchext.maximum(a, 1.5, out=a)
        return outs, encoded, packed, a

    a, b, labels = torch.linspace(1, 2, 12).view(3, 4), torch.linspace(1, 2, 4), torch.tensor([2, 0])
    given = a.clone()
    assert_close(torch.compile(fill, fullgraph=True)(given, b, labels), fill(a, b, labels), check_stride=True)
    assert_close(given, a)


def test_a_result_may_be_changed_in_place():
    def function(x):
        results = [torchext.div(x, x), torchext.eq(x, x), torchext.maximum(x, 0), torchext.power(x, 1)]
        for result in results:
            result[1:].zero_()
        return results, torchext.minimum(x, x).div_(1e30), x

    x = torch.tensor([1e30, 0, torch.inf])
    assert_close(compile_quickly(function)(x.clone()), function(x))


def test_numbers_may_change_between_calls():
    def function(x, number):
        return torchext.maximum(x, number), torchext.pow(x, number), torchext.lt(number, x), torchext.power(x, number)

    compiled, x = compile_quickly(function), torch.linspace(0.5, 4, 8)
    for number in (2, 3, 4, 0.5, 1.5, 2.5):
        assert_close(compiled(x, number), function(x, number))


def test_transforms_compile():
    per_sample = torch.vmap(
        torch.func.grad(lambda p, x: torchext.mean_of("pow", torchext.maximum(x, 1), p, 0)), (None, 0)
    )
    inputs = torch.tensor(2.5), torch.linspace(0.5, 3, 12).view(3, 4)
    assert_close(compile_quickly(per_sample)(*inputs), per_sample(*inputs))


@pytest.mark.parametrize(
    ("function", "kernels"),
    [
        (lambda x: torchext.maximum(x, 0.5), []),
        (lambda x: torchext.sum_of("squared_difference", x, x.t(), 0), []),
        (lambda x: torchext.pow(x, 2), []),
        (lambda x: torchext.pow(x, x), ["_elementwise"]),
        (lambda x: torchext.one_hot(x.long(), 3), ["_labels"]),
        (lambda x: torchext.one_hot(x.long(), 3, out_of_range="off"), []),
        (lambda x: torchext.one_hot_sum(x.long(), 3), ["_one_hot_sum"]),
        (lambda x: torchext.transdata(x, "ND", "NZ"), ["_transdata"]),
    ],
)
def test_which_ops_stay_kernel_calls(function, kernels):
    targets = []

    def record(graph, _):
        targets.extend(str(node.target).split(".") for node in graph.graph.nodes)
        return graph

    torch.compile(function, fullgraph=True, backend=aot_autograd(fw_compiler=record))(torch.ones(2, 2))
    assert [target[1] for target in targets if target[0] == "torchext"] == kernels


def test_the_build_is_part_of_the_cache_key():
    assert torchext.build_info()["hash"] in torch.compiler.config.cache_key_tag


@pytest.mark.parametrize("name", ["maximum", "abs_difference", "div"])
def test_a_compiled_forward_pass_saves_no_masks(name):
    """Inductor's CPU code for a stored bool is very slow."""
    saved = []

    def record(graph, _):
        saved.extend(node.meta["val"].dtype for node in graph.graph.output_node().args[0])
        return graph

    backend = aot_autograd(fw_compiler=record, partition_fn=min_cut_rematerialization_partition)
    x, y = (torch.ones(9, 9, requires_grad=True) for _ in range(2))
    torch.compile(lambda x, y: getattr(torchext, name)(x @ x, y @ y), fullgraph=True, backend=backend)(x, y)
    assert set(saved) == {torch.float32}


@pytest.mark.parametrize("coordinates", [2, 3, 7])
def test_all_pairs_of_short_rows(coordinates):
    def function(a, b):
        rows, batched = a[:, None], a.view(3, 7, 1, -1)
        sums = [torchext.sum_of(name, rows, b, -1) for name in ("squared_difference", "lt")]
        return torchext.maximum(rows, b), torchext.minimum(b, batched).prod(-1), *sums

    def run(function):
        torch.manual_seed(0)
        a, b = (torch.rand(rows, 2 * coordinates, requires_grad=True) for rows in (21, 35))
        results = function(a[:, ::2], b[:, coordinates:])
        return results, torch.autograd.grad(sum(result.sum() for result in results), (a, b))

    assert_close(run(torch.compile(function, fullgraph=True, dynamic=False)), run(function), check_stride=True)


def test_a_divisor_gets_the_gradient_of_eager_at_extreme_values():
    values = torch.tensor([0, -0.0, 1e-42, 1e-30, -1e-20, 0.3, -7, 1e20, 3e38, torch.inf, -torch.inf, torch.nan])
    a, b, upstream = torch.cartesian_prod(values, values, values).t().contiguous()
    b.requires_grad_()
    found, expected = (
        torch.autograd.grad(divide(a, b), b, upstream)
        for divide in (torch.compile(torchext.div, fullgraph=True), torchext.div)
    )
    assert_close(found, expected, equal_nan=True, rtol=1.3e-6, atol=1e-44)


@pytest.mark.parametrize(
    "call",
    [
        torchext.maximum,
        lambda x, number: torchext.sum_of("minimum", number, x, 0),
        lambda x, number: torchext.one_hot(x, 2, number, dtype=torch.uint8),
    ],
)
@pytest.mark.parametrize("too_far", [256, -1])
def test_a_symbolic_number_must_fit_too(call, too_far):
    compiled, x = compile_quickly(lambda x, n: call(x, n), dynamic=True), torch.tensor([0, 1], dtype=torch.uint8)
    assert_close(compiled(x, 3), call(x, 3))
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_close(compiled(x, 255), call(x, 255))
    with pytest.raises(RuntimeError, match=f"{too_far} does not fit"):
        compiled(x, too_far)


def test_long_sums_of_a_few_columns_do_not_drift():
    def run(function):
        a, b = torch.full((500_000, 3), 0.1), torch.full((3,), 0.7, requires_grad=True)
        means = function("maximum", a, b, 0)
        return means, torch.autograd.grad(means.sum(), b)

    assert_close(run(torch.compile(torchext.mean_of, fullgraph=True)), run(torchext.mean_of))
