"""torchext.nn's layers. GeM and DiceLoss are among the fused reductions."""

from collections.abc import Iterator
from dataclasses import replace

import torch

import torchext.nn

from ..case import Case, Work
from ..results import Tag
from . import unary
from .layouts import Conversion
from .one_hot import one_hot_work
from .operands import leaf


def _learned_clip() -> Work:
    layer = torchext.nn.LearnedClip(6.0)
    return Work(
        (leaf((8, 64, 56, 56), low=-3.1, high=9.3), layer.bound),
        {"api": lambda x, bound: layer(x)},
        lambda x, bound: torch.clamp(x, torch.zeros_like(bound), bound),
    )


def _one_hot() -> Work:
    layer = torchext.nn.OneHot(10, dtype=torch.int64)
    return replace(one_hot_work((100_000,), 10, torch.int64, -1), ours={"api": layer})


def _power() -> Work:
    return replace(unary.power(), ours={"api": torchext.nn.Power(unary.EXPONENT, **unary.AFFINE)})


def _transdata() -> Work:
    work = Conversion("NCHW", "NC1HWC0", (1, 64, 56, 56), torch.float16).work(unpack=False)
    return replace(work, ours={"api": torchext.nn.TransData("NCHW", "NC1HWC0")})


def cases() -> Iterator[Case]:
    yield Case("layer/LearnedClip.backward/8x64x56x56", _learned_clip, [Tag.BACKWARD])
    yield Case("layer/OneHot/100k.depth10", _one_hot)
    yield Case("layer/Power/1M", _power)
    yield Case("layer/TransData/float16.1x64x56x56", _transdata)
