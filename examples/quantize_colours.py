"""Reduces a photograph to a small palette by vector quantization (k-means), with plain torch and with torchext."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import skimage.data
import torch
import torch.nn.functional as F
import typer
from common import OUTPUTS, Stopwatch, peak_memory, print_table, save_picture
from torch import Tensor
from tqdm import trange

import torchext

# From pixels [P,3] and a palette [K,3]: each pixel's nearest colour [P], and each colour's sum [K,3] and count [K].
Assign = Callable[[Tensor, Tensor], tuple[Tensor, Tensor, Tensor]]


def assign_with_torchext(pixels: Tensor, palette: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    codes = torchext.sum_of("squared_difference", pixels[:, None], palette, -1).argmin(1)
    sums = torchext.one_hot_sum(codes[:, None], len(palette), pixels[:, None], axis=1, dim=0)
    return codes, sums, torchext.one_hot_sum(codes, len(palette))


def assign_with_torch(pixels: Tensor, palette: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    codes = (pixels[:, None] - palette).square().sum(-1).argmin(1)
    members = F.one_hot(codes, len(palette)).float()
    return codes, members.T @ pixels, members.sum(0)


def quantize(name: str, assign: Assign, pixels: Tensor, palette: Tensor, steps: int) -> tuple[Tensor, Stopwatch]:
    step_time = Stopwatch()
    for _ in trange(steps, desc=name, unit="step"):
        with step_time:
            codes, sums, counts = assign(pixels, palette)
            # A colour that no pixel chose stays where it is.
            palette = torch.where(counts[:, None] > 0, sums / counts[:, None], palette)
    return palette[codes], step_time


def main(
    colours: int = typer.Option(32, min=1, max=256),
    steps: int = typer.Option(20, min=1),
    picture: Path = OUTPUTS / "quantize_colours.png",
) -> None:
    """Quantize NASA's portrait of Eileen Collins, and print each run's error, step time and peak memory."""
    photograph = torch.from_numpy(skimage.data.astronaut()) / 255
    pixels = photograph.flatten(0, 1)
    torch.manual_seed(0)
    distinct = pixels[torch.randperm(len(pixels))[:4096]].unique(dim=0)
    palette = distinct[torch.randperm(len(distinct))[:colours]]

    rows, panels = [], {"Photograph": photograph}
    for name, assign in {"torch": assign_with_torch, "torchext": assign_with_torchext}.items():
        quantized, step_time = quantize(name, assign, pixels, palette, steps)
        psnr = -10 * F.mse_loss(quantized, pixels).log10()
        rows.append((name, f"{psnr:.2f} dB", step_time, peak_memory(partial(assign, pixels, palette))))
        panels[f"{name}, {colours} colours"] = quantized.view_as(photograph).clamp(0, 1)
    print_table(("Run", "PSNR", "Median step", "Peak memory"), rows)
    save_picture(panels, picture)


if __name__ == "__main__":
    typer.run(main)
