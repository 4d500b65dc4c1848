"""Trains one seeded network on handwritten digits, with plain torch ops and with torchext, eager and compiled."""

import sys
from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
import typer
from common import DIGITS, OFF_VALUE, ON_VALUE, Stopwatch, digits_network, print_table, split_digits
from torch import Tensor
from torch.utils.data import DataLoader, TensorDataset
from tqdm import trange

import torchext

REQUIRED_ACCURACY = 0.95


class Blocking(torch.nn.Module):
    """To NC1HWC0 and back, as features go on their way through an accelerator."""

    def forward(self, x: Tensor) -> Tensor:
        return torchext.from_nc1hwc0(torchext.to_nc1hwc0(x), x.shape[1])


def torchext_loss(scores: Tensor, labels: Tensor) -> Tensor:
    return torchext.squared_difference(scores, torchext.one_hot(labels, DIGITS, ON_VALUE, OFF_VALUE)).mean()


class PlainBlocking(torch.nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        channels = x.shape[1]
        blocked = F.pad(x, (0, 0, 0, 0, 0, -channels % 16)).unflatten(1, (-1, 16)).movedim(2, -1).contiguous()
        return blocked.movedim(-1, 2).flatten(1, 2)[:, :channels].contiguous()


class PlainClip(torch.nn.Module):
    def __init__(self, init: float) -> None:
        super().__init__()
        self.bound = torch.nn.Parameter(torch.tensor(init))

    def forward(self, x: Tensor) -> Tensor:
        return x.clamp(min=0).clamp(max=self.bound)


class PlainGeM(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.p = torch.nn.Parameter(torch.tensor(3.0))

    def forward(self, x: Tensor) -> Tensor:
        return x.clamp(min=1e-6).pow(self.p).mean((2, 3)).pow(1 / self.p)


def plain_loss(scores: Tensor, labels: Tensor) -> Tensor:
    targets = F.one_hot(labels, DIGITS) * (ON_VALUE - OFF_VALUE) + OFF_VALUE
    return (scores - targets).square().mean()


@dataclass
class Recipe:
    network: Callable[[], torch.nn.Module]
    loss: Callable[[Tensor, Tensor], Tensor]
    equal: Callable[[Tensor, Tensor], Tensor]


RECIPES = {
    "torch": Recipe(lambda: digits_network(PlainClip, PlainGeM(), PlainBlocking()), plain_loss, torch.eq),
    "torchext": Recipe(
        lambda: digits_network(torchext.nn.LearnedClip, torchext.nn.GeM(), Blocking()), torchext_loss, torchext.eq
    ),
}


def train(
    name: str, recipe: Recipe, data: TensorDataset, epochs: int, compiled: bool
) -> tuple[torch.nn.Module, Stopwatch]:
    network = recipe.network()
    batches = DataLoader(data, 64, shuffle=True, drop_last=True, generator=torch.Generator().manual_seed(0))
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, epochs * len(batches))

    def batch_loss(images: Tensor, labels: Tensor) -> Tensor:
        return recipe.loss(network(images), labels)

    forward = torch.compile(batch_loss, fullgraph=True, disable=not compiled)
    step_time = Stopwatch()
    for _ in (progress := trange(epochs, desc=name, unit="epoch")):
        for images, labels in batches:
            with step_time:
                optimizer.zero_grad()
                loss = forward(images, labels)
                loss.backward()
                optimizer.step()
            schedule.step()
        progress.set_postfix(loss=loss.item())
    return network, step_time


def main(epochs: int = typer.Option(15, min=1), compile: bool = True) -> None:
    """Train on scikit-learn's digits, and print each run's test accuracy and step time."""
    train_data, test_data = split_digits()
    test_images, test_labels = test_data.tensors
    rows, accuracies = [], []
    for compiled in (False, True) if compile else (False,):
        for library, recipe in RECIPES.items():
            name = f"{library}, {'compiled' if compiled else 'eager'}"
            network, step_time = train(name, recipe, train_data, epochs, compiled)
            with torch.inference_mode():
                accuracies.append(recipe.equal(network(test_images).argmax(1), test_labels).float().mean().item())
            rows.append((name, f"{accuracies[-1]:.1%}", step_time))
    print_table(("Run", "Test accuracy", "Median step"), rows)
    if min(accuracies) < REQUIRED_ACCURACY:
        sys.exit(f"A test accuracy of {min(accuracies):.1%} is below the required {REQUIRED_ACCURACY:.0%}.")


if __name__ == "__main__":
    typer.run(main)
