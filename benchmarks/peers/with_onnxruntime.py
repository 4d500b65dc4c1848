"""ONNX Runtime: a hand-written graph with static shapes, every optimisation, and its memory arena."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as status

from ..timing import Contender
from .arrays import RowMajorProblem, to_array
from .pytorch import Problem

OPSET = helper.make_opsetid("", 21)


class OnnxGraph:
    """`graph.Pow(x, 2.5)` adds a node and returns its output's name.

    A list is an int64 constant, an array is a constant, and a number takes the type of the node's first named input.
    """

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []

    def __getattr__(self, op_type: str) -> Callable[..., str]:
        return partial(self._node, op_type)

    def cast(self, value: str, dtype: torch.dtype) -> str:
        return self._node(
            "Cast", value, to=helper.np_dtype_to_tensor_dtype(to_array(torch.empty(0, dtype=dtype)).dtype)
        )

    def _node(self, op_type: str, *inputs: Any, **attributes: Any) -> str:
        like = next((x for x in inputs if isinstance(x, str)), None)
        names = [x if isinstance(x, str) else self._constant(x, like) for x in inputs]
        output = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, names, [output], **attributes))
        return output

    def _constant(self, value: Any, like: str | None) -> str:
        constant = self._node("Constant", value=numpy_helper.from_array(np.asarray(value)))
        return self._node("CastLike", constant, like) if type(value) in (int, float) else constant


def contender(problem: Problem) -> Contender | None:
    row_major = RowMajorProblem(problem)
    has_bfloat16 = any(x.dtype == torch.bfloat16 for x in (*problem.work.tensors, problem.output))
    if problem.work.onnx is None or not row_major.possible or has_bfloat16:
        return None
    feeds = {f"input{index}": array for index, array in enumerate(row_major.arrays)}
    graph = OnnxGraph()
    output = row_major.trace(partial(problem.work.onnx, graph), lambda x, perm: graph.Transpose(x, perm=perm), [*feeds])
    inputs = [_declare(name, array) for name, array in feeds.items()]
    model = helper.make_model_gen_version(
        helper.make_graph(graph.nodes, "case", inputs, [_declare(output, row_major.output)]), opset_imports=[OPSET]
    )

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    except (status.NotImplemented, status.InvalidGraph) as error:
        if isinstance(error, status.NotImplemented) or "Type Error" in str(error):
            return None  # it lacks this op for this dtype
        raise
    call = partial(session.run, [output], feeds)
    return Contender(call, lambda outputs: row_major.to_tensors(outputs[0]), pool="onnxruntime")


def _declare(name: str, array: np.ndarray) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
