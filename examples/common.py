"""What the examples share: the digits and their network, measurement, and output."""

import os
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from pathlib import Path

import torch
from matplotlib.figure import Figure
from rich.console import Console
from rich.table import Table
from rich.text import Text
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import Tensor
from torch.utils.data import TensorDataset

OUTPUTS = Path("outputs")
DIGITS = 10
# Label smoothing: the targets of the true digit and of the others.
ON_VALUE, OFF_VALUE = 0.91, 0.01


def split_digits() -> tuple[TensorDataset, TensorDataset]:
    """scikit-learn's 1,797 handwritten digits as `[N,1,8,8]` images and labels: 80% to train on and 20% to test."""
    digits = load_digits()
    images = torch.tensor(digits.images / 16, dtype=torch.float32)[:, None]
    labels = torch.tensor(digits.target)
    train, test = train_test_split(range(len(labels)), test_size=0.2, stratify=digits.target, random_state=0)
    return TensorDataset(images[train], labels[train]), TensorDataset(images[test], labels[test])


def digits_network(
    clip: Callable[[float], torch.nn.Module], pool: torch.nn.Module, *between: torch.nn.Module
) -> torch.nn.Sequential:
    """A small classifier, with the same first weights on every call. `between` comes after its first activation."""
    torch.manual_seed(0)
    return torch.nn.Sequential(
        torch.nn.Conv2d(1, 24, 3, padding=1),
        clip(1.0),
        *between,
        torch.nn.Conv2d(24, 64, 5),
        clip(2.0),
        pool,
        torch.nn.Linear(64, DIGITS),
    )


class Stopwatch:
    """Times each `with` block. The median leaves out compilation and warm-up."""

    def __init__(self) -> None:
        self.laps: list[float] = []

    def __enter__(self) -> None:
        self.start = time.perf_counter()

    def __exit__(self, *_: object) -> None:
        self.laps.append(time.perf_counter() - self.start)

    def __str__(self) -> str:
        return f"{statistics.median(self.laps) * 1e3:.2f} ms"


def peak_memory(work: Callable[[], object]) -> str:
    """The most tensor memory that `work` holds at once, beyond what was there before."""
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # Or the profiler announces each start and stop.
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        work()
    changes = sorted((event.start_ns(), event.nbytes()) for event in profile.kineto_results.events())
    return f"{max(accumulate(nbytes for _, nbytes in changes)) / 1e6:.1f} MB"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*header)
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    Console().print(table)


def save_picture(panels: dict[str, Tensor], path: Path) -> None:
    """Draws images side by side under their titles. Each is `[H,W]` grey or `[H,W,3]` colour, from 0 to 1."""
    figure = Figure(figsize=(4 * len(panels), 4.3), layout="constrained")
    for axes, (title, image) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        axes.imshow(image.numpy(), cmap="gray", vmin=0, vmax=1)
        axes.set_title(title)
        axes.set_axis_off()
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)
    print(f"Saved {path}")
