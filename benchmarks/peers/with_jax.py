"""JAX: jitted, with its inputs already on its device and numbers as constants."""

from functools import partial

import jax
import jax.numpy as jnp

from ..timing import Contender
from .arrays import RowMajorProblem
from .pytorch import Problem

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)  # every call is waited for, so a hand-over only costs


def contender(problem: Problem) -> Contender | None:
    row_major = RowMajorProblem(problem)
    if problem.work.array is None or not row_major.possible:
        return None
    function = problem.work.array(jnp)
    jitted = jax.jit(lambda *stored: row_major.trace(function, jnp.transpose, stored))
    launch = partial(jitted, *map(jnp.array, row_major.arrays))
    return Contender(lambda: launch().block_until_ready(), row_major.to_tensors, pool="xla")
