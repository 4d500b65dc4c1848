"""The node test cases of the ONNX standard."""

import warnings
from functools import reduce

import numpy as np
import onnx.backend.test.case.node
import pytest
import torch

import torchext

from .checks import assert_close


def one_hot(indices, depth, values, axis=-1):
    # ONNX casts indices and depth to integers itself.
    return torchext.one_hot(indices.long(), depth.long(), values[1], values[0], axis, out_of_range="wrap")


NODES = {
    "OneHot": one_hot,
    "Max": lambda *inputs: reduce(torchext.maximum, inputs),
    "Min": lambda *inputs: reduce(torchext.minimum, inputs),
    # ONNX's Pow keeps the base's type, and has no promotion to refuse an unsigned exponent.
    "Pow": lambda a, b: torchext.pow(a, b if b.dtype.is_signed else b.long()).to(a.dtype),
    "Div": lambda a, b: torchext.div(a, b, rounding_mode=None if a.is_floating_point() else "trunc"),
    "Equal": torchext.eq,
    "Greater": torchext.gt,
    "GreaterOrEqual": torchext.ge,
    "Less": torchext.lt,
    "LessOrEqual": torchext.le,
}


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the cases of other nodes overflow on purpose
        return [case for case in onnx.backend.test.case.node.collect_testcases() if len(case.model.graph.node) == 1]


def from_onnx(value):
    array = np.array(onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value)
    return (
        torch.as_tensor(array.astype(np.float32)).bfloat16()
        if array.dtype.name == "bfloat16"
        else torch.as_tensor(array)
    )


@pytest.mark.parametrize("op_type", NODES)
def test_node_cases(op_type, cases, device, subtests):
    chosen = [case for case in cases if case.model.graph.node[0].op_type == op_type and "string" not in case.name]
    assert chosen
    for case in chosen:
        attributes = {each.name: onnx.helper.get_attribute_value(each) for each in case.model.graph.node[0].attribute}
        for inputs, (expected,) in case.data_sets:
            with subtests.test(case.name):
                assert_close(NODES[op_type](*map(from_onnx, inputs), **attributes), from_onnx(expected))
