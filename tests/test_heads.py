"""concat_five2four and split_four2five against torch's permute, reshape and cat."""

import pytest
import torch
from probes import allocations

from torchext import Blocked, concat_five2four, from_nc1hwc0, split_four2five, to_nc1hwc0

SHAPES = [(2, 6, 2, 3), (2, 4, 1, 2), (2, 2, 1, 1)]
CHANNELS = [shape[1] for shape in SHAPES]
K = 2


def feature_maps(shapes=SHAPES, dtype=torch.float64):
    generator = torch.Generator().manual_seed(0)
    return [(torch.rand(shape, generator=generator) * 100).to(dtype) for shape in shapes]


def branches_of(maps, c0=4):
    return [to_nc1hwc0(x, c0) for x in maps]


def oracle(maps, k=K):
    return torch.cat([x.permute(0, 2, 3, 1).flatten(1).unflatten(1, (-1, k)) for x in maps], dim=1)


def concat(*branches):
    return concat_five2four(branches, CHANNELS, K)


def split(x):
    return tuple(split_four2five(x, SHAPES, 4))


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.int8])
@pytest.mark.parametrize("k", [4, 21])
def test_ssd300(dtype, k):
    shapes = [(2, anchors * k, side, side) for anchors, side in [(4, 38), (6, 19), (6, 10), (6, 5), (4, 3), (4, 1)]]
    maps = feature_maps(shapes, dtype)
    branches = branches_of(maps, c0=None)
    joined = concat_five2four(branches, [shape[1] for shape in shapes], k)
    assert joined.shape == (2, 8732, k)
    assert joined.is_contiguous()
    torch.testing.assert_close(joined, oracle(maps, k), rtol=0, atol=0)
    torch.testing.assert_close(split_four2five(joined, shapes), branches, rtol=0, atol=0)


def test_branches_may_differ_in_c0_and_dtype_and_hold_anything_in_their_padding():
    maps = feature_maps()
    maps[1] = maps[1].float()
    branches = [to_nc1hwc0(x, c0) for x, c0 in zip(maps, (4, 16, 3), strict=True)]
    branches = [branch.masked_fill(branch == 0, torch.nan) for branch in branches]
    torch.testing.assert_close(concat(*branches), oracle(maps), rtol=0, atol=0)


def test_split_takes_any_strides():
    maps = feature_maps()
    transposed = oracle(maps).mT.contiguous().mT
    torch.testing.assert_close(split(transposed), branches_of(maps), rtol=0, atol=0)


def test_empty_batch():
    shapes = [(0, *shape[1:]) for shape in SHAPES]
    joined = concat(*branches_of(feature_maps(shapes)))
    assert joined.shape == (0, 23, K)
    assert [branch.shape for branch in split_four2five(joined, shapes)] == [(0, 1, *shape[2:], 16) for shape in shapes]


def test_only_the_results_are_allocated():
    branches = [branch.requires_grad_() for branch in branches_of(feature_maps())]
    joined = concat(*branches)
    assert sum(allocations(lambda: concat(*branches))) == joined.nbytes
    assert sum(allocations(lambda: split(joined))) == sum(part.nbytes for part in split(joined))


def test_derivatives():
    maps = feature_maps()
    for function, inputs in [(concat, branches_of(maps)), (split, [oracle(maps)])]:
        inputs = [x.requires_grad_() for x in inputs]
        assert torch.autograd.gradcheck(function, inputs, check_forward_ad=True, fast_mode=True)
        assert torch.autograd.gradgradcheck(function, inputs, check_fwd_over_rev=True, fast_mode=True)


@pytest.mark.parametrize("outer", [torch.func.jacfwd, torch.func.jacrev])
@pytest.mark.parametrize("inner", [torch.func.jacfwd, torch.func.jacrev])
def test_nested_transforms(outer, inner):
    *others, last = branches_of(feature_maps())
    ours = outer(inner(lambda x: concat(*others, x**3).sum()))(last)
    torch.testing.assert_close(ours, torch.func.hessian(lambda x: from_nc1hwc0(x**3, 2).sum())(last))


def test_vmap():
    first, second, third = branches_of(feature_maps())
    firsts, thirds = torch.stack([first, 2 * first]), torch.stack([third, 3 * third], dim=2)
    joined = torch.vmap(concat, in_dims=(0, None, 2))(firsts, second, thirds)
    assert torch.equal(joined, torch.stack([concat(first, second, third), concat(2 * first, second, 3 * third)]))
    assert torch.equal(torch.vmap(split)(joined)[0], firsts)


def test_compiles_with_dynamic_shapes():
    def round_trip(branches):
        joined = concat(*branches)
        shapes = [(x.shape[0], count, *x.shape[2:4]) for x, count in zip(branches, CHANNELS, strict=True)]
        return joined, split_four2five(joined * 2, shapes, 4)

    compiled = torch.compile(round_trip, fullgraph=True, dynamic=True, backend="aot_eager")
    for shapes in (SHAPES, [(3, c, h + 2, w + 1) for _, c, h, w in SHAPES]):
        branches = [branch.requires_grad_() for branch in branches_of(feature_maps(shapes))]
        results = [function(branches) for function in (compiled, round_trip)]
        torch.testing.assert_close(*results)
        losses = [joined.square().sum() + parts[0].sum() for joined, parts in results]
        torch.testing.assert_close(*(torch.autograd.grad(loss, branches) for loss in losses))


BRANCH = torch.zeros(2, 2, 3, 3, 4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: concat_five2four([], [], 4), "at least one branch"),
        (lambda: concat_five2four([BRANCH], [8, 8], 4), "1 branches and 2 channel counts"),
        (lambda: concat_five2four([BRANCH], [8], 0), "k must be positive"),
        (lambda: concat_five2four([BRANCH], [6], 4), r"channels\[0\] must be a multiple of k = 4, got 6"),
        (lambda: concat_five2four([BRANCH], [4], 4), "holds 5 to 8 channels"),
        (lambda: concat_five2four([BRANCH, BRANCH[:1]], [8, 8], 4), r"branches\[1\].*the same N"),
        (lambda: concat_five2four([BRANCH[0]], [8], 4), r"\[N, C1, H, W, C0\]"),
        (lambda: split_four2five(torch.zeros(2, 8), SHAPES), r"\[N, priors, k\]"),
        (lambda: split_four2five(torch.zeros(2, 8, 2), []), "shapes is empty"),
        (lambda: split_four2five(torch.zeros(2, 8, 2), SHAPES), "has 8 priors.*hold 23"),
        (lambda: split_four2five(torch.zeros(2, 8, 4), SHAPES), r"shapes\[0\].*multiple of k = 4"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_blocked_branch_is_pointed_to_its_data():
    with pytest.raises(TypeError, match=r"\.data of a Blocked"):
        concat_five2four([Blocked.pack(torch.zeros(1, 4, 2, 2))], [4], 4)
