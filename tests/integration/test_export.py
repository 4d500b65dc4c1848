"""torch.export, and where an exported program goes: a file, core ATen, ONNX Runtime and AOTInductor."""

import onnxruntime
import pytest
import torch
from probes import output_of
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves

import torchext

from .cases import DISTINCT, ONE_EACH, Together, assert_same, every_distinct_case, one_case_each
from .departures import VALUES, Departures, assert_exact

# A count of blocks is a size like any other, which torch takes to be either always 1 or never. Filters have 16 rows
# in a block.
SMALLEST, TRACED, OTHER = 17, 19, 37


def export(together):
    batch = torch.export.Dim("batch", min=SMALLEST)
    shapes = {case.name: tuple(None if d is None else {d: batch} for d in case.batch_dims) for case in together.cases}
    return torch.export.export(together, (together.sample(TRACED),), dynamic_shapes=(shapes,))


def check(case, results):
    assert_close(results[case.name], case.call(*case.sample(OTHER)))


def run_in_onnx_runtime(program, inputs):
    # A last argument that is a dict holds the keywords.
    model = torch.onnx.export(program, (inputs, {})).model_proto.SerializeToString()
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    feed = {slot.name: x.numpy() for slot, x in zip(session.get_inputs(), tree_leaves(inputs), strict=True)}
    return dict(zip(inputs, map(torch.from_numpy, session.run(None, feed)), strict=True))


@pytest.fixture(scope="module")
def program():
    return export(Together(DISTINCT))


@pytest.fixture(scope="module")
def reloaded_results(program, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "program.pt2"
    torch.export.save(program, path)
    return torch.export.load(path).module()(Together(DISTINCT).sample(OTHER))


@every_distinct_case
def test_a_saved_program_runs_at_another_batch_size(case, reloaded_results):
    check(case, reloaded_results)


@pytest.fixture(scope="module")
def decomposed(program):
    return program.run_decompositions(torchext.decompositions())


def test_decompositions_leave_only_core_aten(decomposed):
    ops = {node.target for node in decomposed.graph.nodes if isinstance(node.target, torch._ops.OpOverload)}
    # Export keeps assertions, though they have no tag.
    assert {str(op) for op in ops if torch.Tag.core not in op.tags and "aten._assert" not in str(op)} == set()


@pytest.fixture(scope="module")
def results_without_torchext(decomposed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("decomposed")
    torch.export.save(decomposed, folder / "program.pt2")
    torch.save(Together(DISTINCT).sample(OTHER), folder / "inputs.pt")
    code = """
import os, sys
sys.modules["torchext"] = None
import torch
os.chdir(sys.argv[1])
torch.save(torch.export.load("program.pt2").module()(torch.load("inputs.pt")), "results.pt")
"""
    output_of(code, folder)
    return torch.load(folder / "results.pt")


@every_distinct_case
def test_a_decomposed_program_runs_without_torchext(case, results_without_torchext):
    check(case, results_without_torchext)


def test_a_decomposed_program_infers_depth_and_checks_labels():
    program = torch.export.export(torchext.nn.OneHot(), (torch.tensor([0, 2]),))
    module = program.run_decompositions(torchext.decompositions()).module()
    assert_close(module(torch.tensor([4, 1])), torchext.one_hot(torch.tensor([4, 1])))
    with pytest.raises(RuntimeError, match="out of range"):
        module(torch.tensor([4, -1]))


def test_a_decomposed_program_keeps_the_departures():
    module = Departures(VALUES)
    program = torch.export.export(module, (module.sample(),)).run_decompositions(torchext.decompositions())
    results = program.module()(module.sample())
    for name, expected in module(module.sample()).items():
        assert_exact(results[name], expected)


@pytest.fixture(scope="module")
def onnx_results(program):
    return run_in_onnx_runtime(program, Together(DISTINCT).sample(OTHER))


@every_distinct_case
def test_onnx_runtime(case, onnx_results):
    check(case, onnx_results)


@pytest.fixture(scope="module")
def onnx_departures():
    # NumPy, which feeds the runtime, has no bfloat16.
    module = Departures({name: row for name, row in VALUES.items() if "bfloat16" not in name}).eval()
    return run_in_onnx_runtime(module, module.sample()), module(module.sample())


@pytest.mark.parametrize("name", [name for name in VALUES if "bfloat16" not in name])
def test_onnx_export_of_a_module_keeps_the_departures(name, onnx_departures):
    # The runtime's Where turns -0 into 0, so the signs of zeros are not compared.
    assert_same(*(found[name] for found in onnx_departures))


def test_onnx_infers_depth_and_cannot_raise():
    rows = {
        "inferred": (torchext.one_hot, [torch.tensor([0, 3])]),
        "bad label": (lambda i: torchext.one_hot(i, 2), [torch.tensor([0, 3])]),
        "zero divisor": (lambda b: torchext.div(7, b, rounding_mode="floor"), [torch.tensor([2, 0])]),
    }
    module = Departures(rows).eval()
    found = [x.tolist() for x in run_in_onnx_runtime(module, module.sample()).values()]
    assert found == [[[1, 0, 0, 0], [0, 0, 0, 1]], [[1, 0], [0, 0]], [3, 7]]


@pytest.fixture(scope="module")
def packaged_results(tmp_path_factory):
    together, path = Together(ONE_EACH), tmp_path_factory.mktemp("aoti") / "package.pt2"
    torch._inductor.aoti_compile_and_package(export(together), package_path=str(path))
    return torch._inductor.aoti_load_package(str(path))(together.sample(OTHER))


@one_case_each
def test_aot_inductor(case, packaged_results):
    check(case, packaged_results)


def test_bad_values_raise_from_a_packaged_program(tmp_path):
    class Checked(torch.nn.Module):
        def forward(self, labels, divisors):
            shifted = labels - 1
            encoded = torchext.one_hot(shifted, 6, 0.5)
            return shifted, encoded, torchext.div(encoded.argmax(1), divisors * 2, rounding_mode="floor")

    good = tuple(torch.ones(100_000, dtype=torch.int64) for _ in range(2))
    program, path = torch.export.export(Checked(), good), str(tmp_path / "package.pt2")
    packaged = torch._inductor.aoti_load_package(torch._inductor.aoti_compile_and_package(program, package_path=path))
    for position in range(2):
        bad = [x.clone() for x in good]
        bad[position][-1] = 0
        with pytest.raises(RuntimeError):
            packaged(*bad)
    assert_close(tuple(packaged(*good)), Checked()(*good))
