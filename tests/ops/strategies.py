"""Hypothesis strategies for tensors of any dtype, strides and storage offset."""

import torch
from hypothesis import strategies as st

from .tensors import DTYPES, edge_values, random_bits, restride, uniform

seeds = st.integers(0, 2**16)
dtypes = st.sampled_from(DTYPES)


def shapes(min_rank=0, max_rank=4, min_size=0):
    """Short axes, and at most one that is longer than a vector."""
    short = st.lists(st.integers(min_size, 5), min_size=min_rank, max_size=max_rank)
    return st.builds(
        lambda sizes, axis, long: [long if other == axis else size for other, size in enumerate(sizes)],
        short,
        st.integers(0, max_rank),
        st.integers(6, 70),
    )


@st.composite
def broadcastable(draw, shape):
    return [draw(st.sampled_from([size, size, 1])) for size in shape[draw(st.integers(0, len(shape))) :]]


@st.composite
def stored(draw, x):
    """`x` under any strides; an axis may be expanded from its first entry."""
    expanded = draw(st.integers(0, 3 * x.ndim))
    source = x.narrow(expanded, 0, 1) if expanded < x.ndim and x.numel() else x
    order = draw(st.permutations(range(x.ndim)))
    return restride(source, order, draw(st.sampled_from([1, 1, 2, 3])), draw(st.integers(0, 5))).expand(x.shape)


@st.composite
def any_values(draw, shape, dtype):
    seed, edges = draw(seeds), edge_values(dtype).tolist()
    picks = uniform(shape, torch.int64, 0, len(edges), seed)
    special = torch.tensor([edges[pick] for pick in picks.flatten().tolist()], dtype=dtype).view(tuple(shape))
    choices = uniform(shape, dtype, seed=seed), random_bits(shape, dtype, seed), special
    return draw(stored(choices[draw(st.integers(0, 2))]))
