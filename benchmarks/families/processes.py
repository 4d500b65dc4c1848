"""What starts a process: the command line, against the scripts it replaces, and the import."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch

from ..case import Case, Stopwatch, Work
from ..settings import ROOT
from .operands import random_tensor, shape_name

SHAPE = (32, 64, 112, 112)

_TORCH_SCRIPT = """
import sys, numpy, torch
x = torch.from_numpy(numpy.load(sys.argv[1]))
numpy.save(sys.argv[2], x.unflatten(1, (-1, 16)).permute(0, 1, 3, 4, 2).contiguous().numpy())
"""
_NUMPY_SCRIPT = """
import sys, numpy
x = numpy.load(sys.argv[1])
n, c, h, w = x.shape
numpy.save(sys.argv[2], numpy.ascontiguousarray(x.reshape(n, -1, 16, h, w).transpose(0, 1, 3, 4, 2)))
"""
_IMPORT_SCRIPT = """
import time, torch
start = time.perf_counter()
import torchext
print(time.perf_counter() - start)
"""


def _python(*arguments: str | Path) -> str:
    process = subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, text=True, check=False)
    if process.returncode:
        raise RuntimeError(f"exit status {process.returncode}: {process.stderr[-300:]}")
    return process.stdout


def _convert() -> Work:
    x = random_tensor(SHAPE, torch.float16)
    folder = tempfile.TemporaryDirectory()  # removed when the closures below are dropped
    np.save(Path(folder.name, "input.npy"), x.numpy())

    def run(name: str, program: list[str], options: list[str], _: object) -> np.ndarray:
        output = Path(folder.name, f"{name}.npy")
        output.unlink(missing_ok=True)
        _python(*program, output.with_name("input.npy"), output, *options)
        return np.load(output, mmap_mode="c")

    ours = partial(run, "ours", ["-m", "torchext", "convert"], ["--from", "NCHW", "--to", "NC1HWC0"])
    return Work(
        (x,),
        {"api": lambda x: torch.from_numpy(ours(x))},
        lambda x: torch.from_numpy(run("torch", ["-c", _TORCH_SCRIPT], [], x)),
        array=lambda _: partial(run, "numpy", ["-c", _NUMPY_SCRIPT], []),
        without=("inductor", "jax"),
        tolerance=0,
    )


def cases() -> Iterator[Case]:
    yield Case(f"cli/convert.npy/float16.{shape_name(SHAPE)}", _convert)
    yield Case("import/after_torch", lambda: Stopwatch(lambda: float(_python("-c", _IMPORT_SCRIPT))))
