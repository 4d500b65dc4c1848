"""oneDNN's reorder from nChw16c: `to_dense` on the output of a mkldnn convolution."""

import ctypes

import torch
import torch.nn.functional as F

from ..timing import Contender
from .pytorch import Problem


def contender(problem: Problem) -> Contender | None:
    if not (problem.work.nchw16c and torch.backends.mkldnn.is_available()):
        return None
    channels = problem.output.shape[1]
    identity = torch.eye(channels).view(channels, channels, 1, 1)
    opaque = F.conv2d(problem.output.to_mkldnn(), identity.to_mkldnn())
    stored = ctypes.string_at(torch.ops.mkldnn.data_ptr(opaque), torch.ops.mkldnn._nbytes(opaque))
    if stored != problem.work.tensors[0].numpy().tobytes():
        return None  # oneDNN chose another layout on this machine, so it would be doing other work
    return Contender(opaque.to_dense, lambda output: (output,))
