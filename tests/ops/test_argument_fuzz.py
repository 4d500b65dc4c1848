"""No argument to any `torch.ops.torchext` overload, private ones included, may crash or write where it should not.

Valid calls are recorded from the table, forward and backward; then some of their arguments are replaced.
"""

import contextlib
import warnings
from collections import defaultdict

import pytest
import torch
from hypothesis import given, note
from hypothesis import strategies as st
from op_table import BINARY, OPS
from oracles.layouts import PLAIN, SOURCES
from torch.utils._python_dispatch import TorchDispatchMode

from .strategies import any_values, dtypes, shapes
from .tensors import DTYPES, INF, NAN, restride, storage_of

integers = st.integers(-3, 9) | st.sampled_from([17, 64, 65, 2**62, 2**63 - 1, -(2**63)])
reals = st.sampled_from([0.0, -1.0, 0.5, 1e-320, 1e300, INF, NAN])
WORDS = ["", *BINARY, *PLAIN, *SOURCES, "floor", "trunc", "first", "second", "off", "wrap", "power", "exp", "log"]
OF_TYPE = {
    "Tensor": st.tuples(shapes(), dtypes).flatmap(lambda pair: any_values(*pair)),
    "int": integers,
    "float": reals,
    "number": integers | reals | st.sampled_from([True, 1j]),
    "bool": st.booleans(),
    "str": st.sampled_from(WORDS),
    "ScalarType": st.sampled_from([*DTYPES, torch.complex64, torch.float8_e5m2, torch.qint8]),
}


def of_type(kind):
    if isinstance(kind, torch.OptionalType):
        return st.none() | of_type(kind.getElementType())
    if isinstance(kind, torch.ListType):
        return st.lists(of_type(kind.getElementType()), max_size=6)
    return OF_TYPE[str(kind).replace("SymInt", "int")]


def replacements(argument, value):
    """Anything of the argument's type, or something close to `value`, which gets past more of the checks."""
    anything = of_type(argument.real_type)
    if isinstance(value, torch.Tensor):
        resized = st.tuples(*(st.sampled_from([size, size, size + 1, 1, 0]) for size in value.shape))
        retyped = dtypes.flatmap(lambda dtype: any_values(value.shape, dtype))
        return anything | retyped | resized.flatmap(lambda shape: any_values(shape, value.dtype))
    if isinstance(value, list) and all(type(item) is int for item in value):
        return anything | st.tuples(*(st.just(item) | integers for item in value)).map(list)
    return anything


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = defaultdict(list)

    def record(self, overload, args, kwargs):
        names = [argument.name for argument in overload._schema.arguments]
        self.calls[overload].append({**dict(zip(names, args, strict=False)), **kwargs})

    def __torch_dispatch__(self, overload, types, args=(), kwargs=None):
        if overload.namespace == "torchext":
            self.record(overload, args, kwargs or {})
        return overload(*args, **(kwargs or {}))


def valid_calls():
    with Recorder() as recorder:
        for op in OPS:
            inputs = op.sample(requires_grad=True)
            recorder.record(*op.dispatcher_call(*inputs))
            result = op.call(*inputs)
            if op.differentiable:
                result.sum().backward()
            if op.path in (*BINARY, "one_hot", "transdata"):
                args, kwargs = op.bind(*op.sample())
                op.function(*args, **kwargs, out=torch.zeros_like(result))
    # A dispatch mode never sees the composites, whose arguments are those of the primitives.
    ops = torch.ops.torchext
    for call in recorder.calls[ops._elementwise_backward.default]:
        forward = {name: value for name, value in call.items() if name not in ("grad", "needs")}
        recorder.record(ops._elementwise_vjp.default, (), call)
        recorder.record(ops._elementwise_jvp.default, (call["a"], call["b"]), forward)
        recorder.record(ops._elementwise_complex.default, (), forward)
    return recorder.calls


@pytest.fixture(scope="module")
def calls():
    return valid_calls()


def check_mutated_call(data, overload, valid):
    arguments = {name: restride(x.detach()) if isinstance(x, torch.Tensor) else x for name, x in valid.items()}
    schema = overload._schema.arguments
    for index in data.draw(st.lists(st.integers(0, len(schema) - 1), min_size=1, max_size=2, unique=True)):
        arguments[schema[index].name] = data.draw(replacements(schema[index], arguments.get(schema[index].name)))
    note(f"{overload}({arguments})")
    written = {argument.name for argument in schema if argument.alias_info and argument.alias_info.is_write}
    inputs = [storage_of(x) for name, x in arguments.items() if isinstance(x, torch.Tensor) and name not in written]
    before = [storage.clone() for storage in inputs]
    errors = RuntimeError, ValueError, TypeError, IndexError
    if overload.__name__.startswith(("_elementwise_vjp", "_elementwise_jvp")):
        errors += KeyError, AttributeError  # Plain Python, which trusts autograd to ask only for slopes that exist.
    with warnings.catch_warnings(), contextlib.suppress(*errors):
        warnings.simplefilter("ignore")
        overload(**arguments)
    assert all(map(torch.equal, inputs, before))


@pytest.mark.parametrize("private", [False, True], ids=["public", "private"])
@pytest.mark.parametrize("share", range(5))
@given(data=st.data())
def test_any_arguments_raise_or_run_and_leave_the_inputs_alone(calls, private, share, data):
    overloads = [overload for overload in calls if overload.__name__.startswith("_") == private][share::5]
    overload = data.draw(st.sampled_from(overloads))
    check_mutated_call(data, overload, calls[overload][data.draw(st.integers(0, len(calls[overload]) - 1))])
