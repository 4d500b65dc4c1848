"""NumPy, on the tensors' own memory and strides. It has one thread, whatever the run's count."""

from functools import partial

import numpy as np
import torch

from ..timing import Contender
from .arrays import to_array, to_tensor
from .pytorch import Problem

np.seterr(all="ignore")  # the sweep divides by zero on purpose


def contender(problem: Problem) -> Contender | None:
    work = problem.work
    if work.array is None:
        return None
    inputs = [to_array(x) if isinstance(x, torch.Tensor) else x for x in work.inputs]
    return Contender(partial(work.array(np), *inputs), lambda output: (to_tensor(output),), pool="numpy")
