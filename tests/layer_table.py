"""One row per layer configuration: its name, a factory, and a maker of the arguments of a call for a batch size.

Factories take no arguments. Inputs are seeded, float32 where they are real, and away from every kink.
"""

import torch

from torchext import nn

CLASSES = 5
IGNORED = 255


def seeded(batch):
    return torch.Generator().manual_seed(batch)


def positive_maps(batch):
    return (torch.rand(batch, CLASSES, 6, 7, generator=seeded(batch)) + 0.25,)


def maps_around_unit_range(batch):
    """Values in the middle of (-1, 0), (0, 1) and (1, 2)."""
    (maps,) = positive_maps(batch)
    return (maps / 2 + torch.randint(-1, 2, maps.shape, generator=seeded(batch)),)


def labels(batch):
    return (torch.randint(CLASSES, (batch, 6, 7), generator=seeded(batch)),)


def probabilities_and_labels(batch):
    return (positive_maps(batch)[0].softmax(1), *labels(batch))


def probabilities_and_partial_labels(batch):
    """Class 2 is absent: its positions are ignored."""
    probabilities, targets = probabilities_and_labels(batch)
    return probabilities, targets.where(targets != 2, IGNORED)


LAYERS = [
    ("OneHot", lambda: nn.OneHot(CLASSES, 0.9, 0.025, axis=1), labels),
    ("OneHot-learned", lambda: nn.OneHot(CLASSES, torch.nn.Parameter(torch.tensor(0.9)), torch.tensor(0.025)), labels),
    ("Power", lambda: nn.Power(2.5, 0.5, 1.0), positive_maps),
    ("Exp", lambda: nn.Exp(2.0, 0.5, -1.0), positive_maps),
    ("Log", lambda: nn.Log(10.0, 2.0, 1.0), positive_maps),
    ("TransData", lambda: nn.TransData("NCHW", "NC1HWC0", c0=4), positive_maps),
    ("GeM", nn.GeM, maps_around_unit_range),
    ("LearnedClip", lambda: nn.LearnedClip(1.0), maps_around_unit_range),
    ("DiceLoss", nn.DiceLoss, probabilities_and_labels),
    (
        "DiceLoss-options",
        lambda: nn.DiceLoss(IGNORED, batch=True, skip_absent=True, weight=[1.0, 2.0, 0.5, 0.0, 3.0]),
        probabilities_and_partial_labels,
    ),
]
