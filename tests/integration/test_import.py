"""What `import torchext` loads, and what a type checker sees of it."""

from pathlib import Path

import pytest
from op_table import OPS
from probes import output_of

import torchext


def test_import_loads_neither_the_compiler_nor_dtensor():
    slow = ["torch._dynamo", "torch._inductor", "torch.distributed.tensor", "sympy"]
    assert output_of(f"import sys, torchext; print([name for name in {slow} if name in sys.modules])") == "[]"


@pytest.mark.parametrize("modules", ["torchext, torch.distributed.tensor", "torch.distributed.tensor, torchext"])
def test_sharding_rules_are_there_in_either_order_of_imports(modules):
    code = f"""
import {modules}
from torch.testing._internal.distributed.fake_pg import FakeStore
torch.distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=2)
mesh = torch.distributed.init_device_mesh("cpu", (2,))
x = torch.distributed.tensor.ones(4, device_mesh=mesh, placements=[torch.distributed.tensor.Shard(0)])
print(torchext.maximum(x, 2).to_local().tolist())
"""
    assert output_of(code) == "[2.0, 2.0]"


def test_mypy_accepts_right_calls_and_refuses_wrong_ones(tmp_path):
    assert Path(torchext.__file__).with_name("py.typed").exists()
    # In strict mode an ignore that silences nothing is an error.
    program = """
from typing import assert_type
import torch
import torchext

x = torch.ones(3)
assert_type(torchext.maximum(x, 1.0, ties="first"), torch.Tensor)
assert_type(torchext.one_hot(x, 3, out_of_range="wrap"), torch.Tensor)
assert_type(torchext.sum_of(torchext.pow, x, 2, dim=(0,)), torch.Tensor)
assert_type(torchext.transdata(x, torchext.Format.ND, "NZ"), torch.Tensor)
assert_type(torchext.quantized.lt(x, torchext.QParams(0.1, 3), x, (0.1, 3)), torch.Tensor)
assert_type(torchext.log(x, 2), torch.Tensor)
assert_type(torchext.mean_of("pow", x, 2, 0, True), torch.Tensor)
assert_type(torchext.sum_to_shape(x, ()), torch.Tensor)

y = torchext.Blocked.pack(x)
assert_type(torchext.maximum(y, 1.0, ties="first", out=y), torchext.Blocked)
assert_type(torchext.div(b=y, a=x), torchext.Blocked)
assert_type(torchext.compare(y, y, "<"), torchext.Blocked)
assert_type(torchext.log(y, 2), torchext.Blocked)
assert_type(torchext.quantized.lt(x, (0.1, 3), y, (0.1, 3)), torchext.Blocked)
assert_type(torchext.sum_of(torchext.pow, y, 2, 0), torch.Tensor)
assert_type(torchext.mean_of("pow", 2, y, 0, keepdim=True), torchext.Blocked)
assert_type(torchext.sum_to_shape(y, ()), torchext.Blocked | torch.Tensor)
assert_type(y.sum(0), torch.Tensor)
assert_type(y.amax(keepdim=True), torchext.Blocked)
assert_type(y.mean(0, bool(x)), torchext.Blocked | torch.Tensor)
assert_type(torchext.exp(y.amin(0, True)), torchext.Blocked)
torchext.maximum(y, x, ties="third")  # type: ignore
torchext.maximum(x, x, ties="third")  # type: ignore
torchext.pow(x, "2")  # type: ignore
torchext.nn.GeM(p="3")  # type: ignore
"""
    program += "".join(f"torchext.{path}()  # type: ignore\n" for path in sorted({op.path for op in OPS}))
    (tmp_path / "user.py").write_text(program)
    options = ["--strict", "--config-file=", "--follow-imports=silent", f"--cache-dir={tmp_path}"]
    assert output_of("from mypy.main import main; main()", *options, tmp_path / "user.py").startswith("Success")
