"""What each of two processes checks, against the result of one. Both run every check, in the same order."""

import copy
import itertools
import json
import os
import sys
import traceback
from datetime import timedelta
from functools import partial

import pytest
import torch
import torch.distributed as dist
from layer_table import LAYERS
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.debug import CommDebugMode
from torch.nn.parallel import DistributedDataParallel
from torch.testing import assert_close

import torchext

from .cases import CASES, Layer, expected_outcome, outcome, upstream_for

PROCESSES = 2


def spread(x, mesh, *placements):
    return distribute_tensor(x.detach(), mesh, placements, src_data_rank=None).requires_grad_(x.requires_grad)


def sharded_outcome(call, inputs, mesh):
    result = call(*inputs)
    leaves = [x for x in inputs if x.requires_grad]
    if not leaves:
        return [result]
    placements = [Replicate() if placement.is_partial() else placement for placement in result.placements]
    return [result, *torch.autograd.grad(result, leaves, spread(upstream_for(result), mesh, *placements))]


def assert_gathers_to(found, expected):
    assert_close([x.full_tensor() for x in found], expected)


def quietly(function, *arguments, **options):
    """Calls the function, which must not communicate."""
    with CommDebugMode() as communication:
        result = function(*arguments, **options)
    assert communication.get_total_counts() == 0
    return result


def check_every_placement(case, mesh):
    """Most sizes are odd, so shards are uneven; those of size 1 leave one process nothing."""
    inputs, expected = case.sample(requires_grad=True), expected_outcome(case)
    choices = [[Replicate(), *map(Shard, range(x.dim()))] for x in inputs]
    # A layer adds torch's own ops, which are not under test.
    by_batch = [[Replicate() if d is None else Shard(d) for d in case.batch_dims]]
    for placements in by_batch if isinstance(case, Layer) else itertools.product(*choices):
        sharded = [spread(x, mesh, placement) for x, placement in zip(inputs, placements, strict=True)]
        assert_gathers_to(sharded_outcome(case.call, sharded, mesh), expected)


def check_batch_shards_stay(case, mesh):
    inputs = zip(case.sample(requires_grad=True), case.batch_dims, strict=True)
    sharded = [spread(x, mesh, Replicate() if d is None else Shard(d)) for x, d in inputs]
    quietly(sharded_outcome, case.call, sharded, mesh)


def check_each_dim_gets_its_own_placement(mesh):
    x = torch.rand(3, 5)
    sharded = spread(x, mesh, Shard(1))
    for dim, keepdim, placement in [(0, False, Shard(0)), (1, False, Partial()), (0, True, Shard(1))] * 2:
        for reduce in (torchext.sum_of, torchext.mean_of):
            result = quietly(reduce, "pow", sharded, 2, dim, keepdim)
            assert result.placements == (placement,)
            assert_close(result.full_tensor(), reduce("pow", x, 2, dim, keepdim))
    assert [torchext.maximum(sharded.long(), number).dtype for number in (1, 1.0)] == [torch.int64, torch.float32]


def check_a_broadcast_operand_gets_a_partial_gradient(mesh):
    inputs = [torch.rand(3, 5, requires_grad=True), torch.rand(5, requires_grad=True)]
    sharded = [spread(inputs[0], mesh, Shard(0)), spread(inputs[1], mesh, Replicate())]
    found = sharded_outcome(torchext.pow, sharded, mesh)
    assert [x.placements for x in found] == [(Shard(0),), (Shard(0),), (Partial(),)]


def check_partial_operands_are_summed_first(mesh):
    x = torch.tensor([[3.0, -1.0], [-4.0, 2.0]])
    partial_sum = DTensor.from_local(x[dist.get_rank()], mesh, [Partial()])
    assert_close(torchext.maximum(partial_sum, 0).full_tensor(), x.sum(0).relu())


def check_sharded_classes_stay(mesh):
    labels, weights = torch.tensor([0, 4, 2, 9, -1]), torch.rand(5, 5, requires_grad=True)
    call = partial(torchext.one_hot_sum, ignore_index=9, out_of_range="wrap")
    sharded = [spread(labels, mesh, Replicate()), spread(weights, mesh, Shard(1))]
    found = quietly(sharded_outcome, lambda i, w: call(i, 5, w), sharded, mesh)
    assert [x.placements for x in found] == [(Shard(0),), (Shard(1),)]
    assert_gathers_to(found, outcome(lambda i, w: call(i, 5, w), [labels, weights]))


def check_whole_blocks_stay(mesh):
    x = torch.rand(32, 8, 3, 3)
    for format, axis, storage_axis in [("5HD", 1, 1), ("5HD", 2, 2), ("FZ", 0, 1), ("FZ", 1, 0)]:
        packed = quietly(torchext.transdata, spread(x, mesh, Shard(axis)), "NCHW", format, c0=4)
        unpacked = quietly(torchext.transdata, packed, format, "NCHW", shape=x.shape)
        assert packed.placements + unpacked.placements == (Shard(storage_axis), Shard(axis))
        assert_gathers_to([packed, unpacked], [torchext.transdata(x, "NCHW", format, c0=4), x])


def check_all_shards_decide_an_inferred_depth(mesh):
    for labels in torch.tensor([[0, 1, 4], [2, 1, 9]]):
        found = torchext.one_hot(spread(labels, mesh, Shard(0)), ignore_index=9)
        assert_close(found.full_tensor(), torchext.one_hot(labels, ignore_index=9))


def check_a_mesh_of_two_axes(_):
    mesh = init_device_mesh("cpu", (1, PROCESSES))
    inputs = [torch.rand(3, 5, requires_grad=True), torch.rand(5, requires_grad=True)]
    call = partial(torchext.mean_of, "pow", dim=1)
    for first in (Shard(0), Shard(1)):
        sharded = [spread(inputs[0], mesh, first, Shard(1)), spread(inputs[1], mesh, Replicate(), Replicate())]
        assert_gathers_to(sharded_outcome(call, sharded, mesh), outcome(call, inputs))


def check_plain_tensors_mix_in_as_in_torch(mesh):
    x = torch.rand(3, 5)
    sharded = spread(x, mesh, Shard(0))
    assert_close(torchext.maximum(sharded, torch.tensor(0.5)).full_tensor(), x.clamp(min=0.5))
    with pytest.raises(RuntimeError, match=r"mixed torch\.Tensor and DTensor"):
        torchext.maximum(sharded, x)


def check_dtensors_compile(mesh):
    def call(x, p, labels):
        return torchext.mean_of("pow", torchext.maximum(x, torchext.one_hot(labels, 5, 0.5)), p, 0)

    inputs = [torch.rand(3, 5, requires_grad=True), torch.rand(5, requires_grad=True), torch.tensor([0, 4, 2])]
    sharded = [spread(x, mesh, p) for x, p in zip(inputs, [Shard(0), Replicate(), Shard(0)], strict=True)]
    compiled = torch.compile(call, fullgraph=True, backend="aot_eager")
    assert_gathers_to(sharded_outcome(compiled, sharded, mesh), outcome(call, inputs))


class EveryLayer(torch.nn.Module):
    """A learned gain before and after each layer, so that gradients pass through all of them."""

    def __init__(self):
        super().__init__()
        self.layers = torch.nn.ModuleList(factory() for _, factory, _ in LAYERS)
        self.gains = torch.nn.Parameter(torch.ones(len(LAYERS), 2))

    def forward(self, batch):
        losses = []
        for layer, (before, after), (*_, arguments) in zip(self.layers, self.gains, LAYERS, strict=True):
            first, *others = arguments(batch)
            losses.append((layer(first * before if first.is_floating_point() else first, *others) * after).mean())
        return sum(losses)


def with_fsdp(network, mesh):
    # FSDP2 refuses 0-dim parameters.
    for parameter in network.parameters():
        parameter.data = torch.atleast_1d(parameter.data)
    return fully_shard(network, mesh=mesh)


def check_training(wrap, mesh):
    alone = EveryLayer()
    shared = wrap(copy.deepcopy(alone), mesh)
    for network, batches in [(alone, (2, 3)), (shared, (2 + dist.get_rank(),))]:
        optimizer = torch.optim.SGD(network.parameters(), 0.01)
        for _ in range(3):
            optimizer.zero_grad()
            (sum(map(network, batches)) / len(batches)).backward()
            optimizer.step()
    for found, expected, start in zip(shared.parameters(), alone.parameters(), EveryLayer().parameters(), strict=True):
        assert not torch.equal(expected, start)
        assert_close((found.full_tensor() if isinstance(found, DTensor) else found).view_as(expected), expected)


def keeps_batch_shards(case):
    """A filter's first axis goes into blocks of 16, and a layer may need a whole sum."""
    return not isinstance(case, Layer) and ("FRACTAL_Z" not in case.name or "FRACTAL_ZZ" in case.name)


CHECKS = {
    **{f"placements-{case}": partial(check_every_placement, case) for case in CASES},
    **{f"quiet-{case}": partial(check_batch_shards_stay, case) for case in CASES if keeps_batch_shards(case)},
    **{
        check.__name__.removeprefix("check_"): check
        for check in (
            check_each_dim_gets_its_own_placement,
            check_a_broadcast_operand_gets_a_partial_gradient,
            check_partial_operands_are_summed_first,
            check_sharded_classes_stay,
            check_whole_blocks_stay,
            check_all_shards_decide_an_inferred_depth,
            check_a_mesh_of_two_axes,
            check_plain_tensors_mix_in_as_in_torch,
            check_dtensors_compile,
        )
    },
    "ddp": partial(check_training, lambda network, _: DistributedDataParallel(network)),
    "fsdp2": partial(check_training, with_fsdp),
}


def run_checks(rank, folder):
    """Writes each check's traceback, or None, to a file for this rank."""
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    torch.set_num_threads(1)
    store = (folder / "store").as_uri()
    dist.init_process_group("gloo", store, timedelta(seconds=60), world_size=PROCESSES, rank=rank)
    mesh = init_device_mesh("cpu", (PROCESSES,))
    failures = dict.fromkeys(CHECKS)
    for name, check in CHECKS.items():
        torch.manual_seed(0)
        try:
            check(mesh)
        except (Exception, pytest.fail.Exception):
            failures[name] = traceback.format_exc()
    (folder / f"{rank}.json").write_text(json.dumps(failures))
    dist.barrier()
    # torch's caches keep the group's threads alive, and one that wakes while Python shuts down aborts the process.
    os._exit(0)
