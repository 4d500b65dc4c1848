"""Loads the compiled library, if it was built against the torch that is running."""

import json
from pathlib import Path
from typing import Any

import torch

_RECORD = Path(__file__).with_name("_build.json")
if not _RECORD.exists():
    raise ImportError(f"torchext is not built in {_RECORD.parent}: run `make build` in the checkout, or pip install it")
BUILD: dict[str, Any] = json.loads(_RECORD.read_text())

if BUILD["torch"].split(".")[:2] != torch.__version__.split(".")[:2]:
    raise ImportError(
        f"torchext was built against torch {BUILD['torch']}, but torch {torch.__version__} is installed. "
        "Reinstall it from source with `pip install --force-reinstall --no-deps --no-cache-dir`, or run `make build`."
    )

from torchext import _C  # noqa: E402


def build_info() -> dict[str, Any]:
    """The torch that torchext was built against, the ISA and threads in use, and the path that CUDA tensors take."""
    return {
        "torch": BUILD["torch"],
        "cpu_isa": _C.cpu_isa(),
        "threads": torch.get_num_threads(),
        "cuda": "kernels" if _C.CUDA_KERNELS else "reference",
        "hash": BUILD["hash"],
    }
