"""What training scripts do around an op."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch
from op_table import OPS
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader

import torchext

from .cases import (
    CASES,
    Layer,
    Together,
    assert_same,
    every_case,
    every_differentiable_case,
    expected_outcome,
    outcome,
    upstream_for,
)


@every_case
def test_cpu_autocast_changes_nothing(case):
    for dtype in (torch.float32, torch.bfloat16):
        inputs = case.sample(dtype=dtype, requires_grad=True)
        with torch.autocast("cpu"):
            found = outcome(case.call, inputs)
        assert_same(found, outcome(case.call, inputs))


@pytest.mark.parametrize(
    ("ours", "builtin"),
    [
        (torchext.maximum, torch.maximum),
        (torchext.minimum, torch.minimum),
        (torchext.div, torch.div),
        (torchext.lt, torch.lt),
        (torchext.pow, torch.pow),
        (torchext.squared_difference, lambda a, b: torch.pow(a - b, 2)),
        (torchext.abs_difference, lambda a, b: torch.abs(a - b)),
        (lambda a, _: torchext.power(a, 2.5), lambda a, _: torch.pow(a, 2.5)),
        (lambda a, _: torchext.exp(a), lambda a, _: torch.exp(a)),
        (lambda a, _: torchext.log(a), lambda a, _: torch.log(a)),
        (lambda a, b: torchext.sum_of("maximum", a, b, 0), lambda a, b: torch.maximum(a, b).sum(0)),
    ],
)
def test_cuda_autocast_picks_the_dtype_of_torch(ours, builtin):
    # torch.autocast turns itself off where there is no GPU.
    torch.set_autocast_enabled("cuda", True)
    try:
        with FakeTensorMode():
            x = torch.empty(3, 4, dtype=torch.float16, device="cuda")
            assert torch.exp(x).dtype == torch.float32
            assert ours(x, x).dtype == builtin(x, x).dtype
    finally:
        torch.set_autocast_enabled("cuda", False)


@every_differentiable_case
@pytest.mark.parametrize("reentrant", [False, True])
def test_activation_checkpointing(case, reentrant):
    inputs, (expected, *gradients) = case.sample(requires_grad=True), expected_outcome(case)
    result = checkpoint(case.call, *inputs, use_reentrant=reentrant)
    result.backward(upstream_for(result))
    assert_same([result, *(x.grad for x in inputs if x.requires_grad)], [expected, *gradients])


@every_differentiable_case
def test_the_backward_reads_inputs_only_through_saved_tensor_hooks(case):
    inputs, (_, *expected) = case.sample(requires_grad=True), expected_outcome(case)
    with torch.autograd.graph.saved_tensors_hooks(lambda x: x.detach().clone(), lambda x: x):
        result = case.call(*inputs)
    for x in inputs:
        x.data.zero_()
    assert_same(torch.autograd.grad(result, [x for x in inputs if x.requires_grad], upstream_for(result)), expected)


@pytest.mark.parametrize("op", [op for op in OPS if op.differentiable], ids=repr)
def test_changing_a_saved_input_raises(op):
    _, *expected = expected_outcome(op)
    for position in range(len(op.inputs)):
        inputs, saved = op.sample(requires_grad=True), []
        with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda _: None):
            op.call(*inputs)
        result = op.call(*inputs)
        inputs[position].detach().zero_()
        backward = partial(torch.autograd.grad, result, [x for x in inputs if x.requires_grad], upstream_for(result))
        if any(x.data_ptr() == inputs[position].data_ptr() for x in saved):
            with pytest.raises(RuntimeError, match="modified by an inplace operation"):
                backward()
        else:
            assert_same(backward(), expected)


@every_case
def test_inference_mode(case):
    with torch.inference_mode():
        result = case.call(*case.sample())
    assert result.is_inference()
    assert_same(result, case.call(*case.sample()))


@every_differentiable_case
def test_anomaly_mode_finds_nothing(case):
    with torch.autograd.set_detect_anomaly(True):
        found = expected_outcome(case)
    assert_same(found, expected_outcome(case))


@pytest.mark.filterwarnings("ignore:Error detected in")
def test_anomaly_mode_names_the_op():
    x = torch.tensor([-1.0], requires_grad=True)
    with torch.autograd.set_detect_anomaly(True), pytest.raises(RuntimeError, match=r"TorchextPowBackward.*nan"):
        torchext.pow(x, 0.5).backward()


def test_the_profiler_names_every_op():
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        for op in OPS:
            expected_outcome(op)
    expected = {"torchext::" + op.path.replace(".", "_") for op in OPS} | {"TorchextPowBackward"}
    assert expected <= {event.name for event in profile.events()}


class Tagged(torch.Tensor):
    pass


@every_case
def test_a_torch_function_subclass_keeps_its_type(case):
    first, *others = case.sample()
    result = case.call(first.as_subclass(Tagged), *others)
    assert type(result) is Tagged
    assert_same(result.as_subclass(torch.Tensor), case.call(first, *others))


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.namespaces = set()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.namespaces.add(func.namespace)
        return func(*args, **(kwargs or {}))


@every_case
def test_a_dispatch_mode_sees_the_op(case):
    with Recorder() as recorder:
        found = expected_outcome(case)
    assert "torchext" in recorder.namespaces
    assert_same(found, expected_outcome(case))


@every_case
def test_fake_tensors_get_the_real_shapes_strides_and_dtypes(case):
    inputs = case.sample(requires_grad=True)
    with FakeTensorMode() as mode:
        found = outcome(case.call, [mode.from_tensor(x) for x in inputs])
    fake, real = ([(x.shape, x.stride(), x.dtype) for x in xs] for xs in (found, outcome(case.call, inputs)))
    assert fake == real


@every_case
@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore:.*torch.jit.trace")
def test_jit_trace(case):
    function, inputs = (case.module, case.arguments(3)) if isinstance(case, Layer) else (case.call, case.sample())
    traced = torch.jit.trace(function, inputs, check_trace=False)
    others = [x.flip(0) if x.dim() else x * 2 for x in inputs]
    assert_same(traced(*others), function(*others))


def collate_everything(batch):
    together = Together(CASES)
    # As arrays, the results travel in the message itself, and need no file descriptor each.
    return {name: x.numpy() for name, x in together(together.sample(batch)).items()}


@pytest.mark.parametrize("start", ["fork", "spawn"])
@pytest.mark.filterwarnings("ignore:.*fork")
def test_data_loader_workers(start):
    # The parent's thread pool is in use before the fork.
    torchext.pow(torch.rand(1 << 20), 1.5)
    options = {"num_workers": 1, "multiprocessing_context": start, "timeout": 120}
    (found,) = DataLoader([3], batch_size=None, collate_fn=collate_everything, **options)
    assert_same(found, collate_everything(3))


def test_threads_get_the_results_of_one_thread():
    def run(batch):
        return [outcome(op.call, op.sample(batch, requires_grad=True)) for op in OPS]

    with ThreadPoolExecutor(4) as pool:
        assert_same(list(pool.map(run, range(2, 6))), [run(batch) for batch in range(2, 6)])


def test_the_gil_is_released():
    x, go, seen = torch.rand(1 << 20), threading.Event(), []
    other = threading.Thread(target=lambda: seen.append(go.wait()))
    interval = sys.getswitchinterval()
    # The other thread now runs only when this one gives the lock up.
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        # A busy machine may be slow to wake it.
        for _ in range(100_000):
            if seen:
                break
            torchext.pow(x, 1.0, out=x)
        assert seen
    finally:
        sys.setswitchinterval(interval)
        other.join()
