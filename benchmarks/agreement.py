"""Checks that contenders computed the same thing."""

from collections.abc import Sequence

import torch

# Loose enough for other libraries' rounding and order of summation. Accuracy is the test suite's job.
RELATIVE_TOLERANCE = {torch.float64: 1e-10, torch.float32: 2e-4, torch.float16: 4e-3, torch.bfloat16: 3e-2}
SCALE_SAMPLES = 1 << 16


def assert_agree(actual: Sequence[torch.Tensor], expected: Sequence[torch.Tensor], tolerance: float | None) -> None:
    for got, wanted in zip(actual, expected, strict=True):
        got, wanted = got.detach(), wanted.detach()
        if got.dtype == wanted.dtype and torch.equal(got, wanted):
            continue
        if tolerance is None:
            relative = RELATIVE_TOLERANCE.get(wanted.dtype, 0.0)
            absolute = relative * _typical_magnitude(wanted)  # sums cancel, so their error follows their neighbours
        else:
            relative, absolute = 0.0, tolerance
        torch.testing.assert_close(got, wanted, rtol=relative, atol=absolute, equal_nan=True)


def largest_relative_error(actual: torch.Tensor, exact: torch.Tensor) -> float:
    return ((actual.detach().double() - exact) / exact)[exact != 0].abs().max().item()


def _typical_magnitude(x: torch.Tensor) -> float:
    return x.flatten()[:SCALE_SAMPLES].double().abs().nan_to_num(0.0, 0.0).median().item()
