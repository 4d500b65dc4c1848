"""Segments mosaics of brick, grass and gravel photographs under a Dice loss, with plain torch and with torchext.

Training mosaics are cut from the top halves of the photographs, and the test mosaic from the bottom halves. The seams
between tiles are unlabelled, as the outlines in most segmentation data are.
"""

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

TEXTURES = (skimage.data.brick, skimage.data.grass, skimage.data.gravel)
UNLABELLED = len(TEXTURES)
COLOURS = torch.tensor([[0.84, 0.37, 0.0], [0.0, 0.62, 0.45], [0.34, 0.71, 0.91], [1.0, 1.0, 1.0]])

Loss = Callable[[Tensor, Tensor], Tensor]


def plain_dice_loss(probabilities: Tensor, labels: Tensor, eps: float = 1e-5) -> Tensor:
    truth = F.one_hot(labels, UNLABELLED + 1)[..., :UNLABELLED].movedim(-1, 1).float()
    probabilities = probabilities * (labels != UNLABELLED)[:, None]
    overlap, predicted, true = (terms.sum((0, 2, 3)) for terms in (probabilities * truth, probabilities, truth))
    return (1 - (2 * overlap + eps) / (predicted + true + eps)).mean()


def mosaics(photographs: Tensor, count: int, size: int, tiles: int = 6) -> tuple[Tensor, Tensor]:
    """Images `[count,1,size,size]` of random Voronoi tiles, and their labels `[count,size,size]`."""
    grid = torch.cartesian_prod(torch.arange(size), torch.arange(size)).float()
    nearest_tile = torch.cdist(grid, size * torch.rand(count, tiles, 2)).argmin(2)
    labels = (nearest_tile % len(TEXTURES)).view(count, size, size)
    seams = F.max_pool2d(labels, 3, 1, 1) != -F.max_pool2d(-labels, 3, 1, 1)
    windows = photographs.unfold(1, size, 1).unfold(2, size, 1)
    crops = windows[:, torch.randint(windows.shape[1], (count,)), torch.randint(windows.shape[2], (count,))]
    return crops.gather(0, labels[None]).transpose(0, 1), labels.masked_fill(seams, UNLABELLED)


def segmenter() -> torch.nn.Module:
    layers: list[torch.nn.Module] = []
    for inputs, stride, dilation in ((1, 2, 1), (16, 2, 1), (16, 1, 1), (16, 1, 2)):
        convolution = torch.nn.Conv2d(inputs, 16, 3, stride, padding=dilation, dilation=dilation)
        layers += [convolution, torch.nn.BatchNorm2d(16), torch.nn.ReLU()]
    head = torch.nn.Conv2d(16, len(TEXTURES), 1)
    return torch.nn.Sequential(*layers, head, torch.nn.Upsample(scale_factor=4, mode="bilinear"), torch.nn.Softmax(1))


def loss_gradient(loss: Loss, probabilities: Tensor, labels: Tensor) -> Tensor:
    """The loss's forward and backward apart from the network's, so that they can be measured alone."""
    probabilities = probabilities.detach().requires_grad_()
    return torch.autograd.grad(loss(probabilities, labels), probabilities)[0]


def train(name: str, loss: Loss, photographs: Tensor, steps: int) -> tuple[torch.nn.Module, tuple[object, ...]]:
    """The trained network, and its step time, loss time and loss memory."""
    torch.manual_seed(0)
    network = segmenter()
    optimizer = torch.optim.Adam(network.parameters(), 0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    step_time, loss_time = Stopwatch(), Stopwatch()
    for _ in trange(steps, desc=name, unit="step"):
        images, labels = mosaics(photographs, count=8, size=128)
        with step_time:
            optimizer.zero_grad()
            probabilities = network(images)
            with loss_time:
                gradient = loss_gradient(loss, probabilities, labels)
            probabilities.backward(gradient)
            optimizer.step()
        schedule.step()
    return network.eval(), (step_time, loss_time, peak_memory(partial(loss_gradient, loss, probabilities, labels)))


def main(steps: int = typer.Option(200, min=1), picture: Path = OUTPUTS / "segment_dice.png") -> None:
    """Train a small segmenter, and print each run's test accuracy, and the time and peak memory of its loss."""
    top, bottom = (torch.stack([torch.from_numpy(texture()) for texture in TEXTURES]) / 255).chunk(2, dim=1)
    torch.manual_seed(1)
    image, labels = mosaics(bottom, count=1, size=256, tiles=9)

    rows, panels = [], {"Test mosaic": image[0, 0], "Labels": COLOURS[labels[0]]}
    for name, loss in {"torch": plain_dice_loss, "torchext": torchext.nn.DiceLoss(UNLABELLED, batch=True)}.items():
        network, costs = train(name, loss, top, steps)
        with torch.inference_mode():
            predicted = network(image).argmax(1)
        rows.append((name, f"{(predicted == labels)[labels != UNLABELLED].float().mean():.1%}", *costs))
        panels[name] = COLOURS[predicted[0]]
    print_table(("Run", "Test accuracy", "Median step", "Loss time", "Loss peak memory"), rows)
    save_picture(panels, picture)


if __name__ == "__main__":
    typer.run(main)
