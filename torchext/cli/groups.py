"""Decides how many groups each filter has, from the `--groups` options."""

from collections.abc import Sequence

import torch

from torchext.cli.values import GroupsRule, name_matches
from torchext.descriptor import TensorDesc
from torchext.formats import Format
from torchext.shapes import Shape

# The formats that take groups, each with a layout whose storage shape, for C0 = 1, is [N, ..., C, H, W, 1].
_GROUPED = {Format.FRACTAL_Z: Format.NC1HWC0, Format.FRACTAL_Z_3D: Format.NDC1HWC0}


def filter_channels(shape: Shape, origin: Format, format: Format) -> tuple[int, int] | None:
    """A filter's output channels and input channels per group; `None` if `format` has no groups."""
    if format not in _GROUPED:
        return None
    TensorDesc(shape, torch.uint8, format, origin=origin)  # So that an error names the user's format.
    sizes = TensorDesc(shape, torch.uint8, _GROUPED[format], origin=origin, c0=1).storage_shape
    return sizes[0], sizes[-4]


class GroupsRules:
    """The `--groups` options of one command. The last one that covers a tensor wins."""

    def __init__(self, rules: Sequence[GroupsRule], needs_glob: bool) -> None:
        for rule in rules:
            if needs_glob and rule.glob is None:
                raise ValueError(f"in a checkpoint, --groups needs a glob, as in --groups '*.conv_dw.weight={rule}'")
        self._rules = rules
        self._needs_glob = needs_glob
        self._used: set[GroupsRule] = set()

    def given(self, name: str, channels: tuple[int, int] | None) -> int | None:
        """The count that the options give a tensor, if any. Depthwise covers only filters with one input channel."""
        depthwise = channels[0] if channels is not None and channels[1] == 1 else None
        for rule in reversed(self._rules):
            count = rule.count or depthwise
            if count is not None and (rule.glob is None or name_matches(name, rule.glob)):
                self._used.add(rule)
                return count
        return None

    def decide(self, name: str, channels: tuple[int, int] | None) -> int:
        """The count for a tensor that has no record. Refuses to guess whether a filter is depthwise."""
        count = self.given(name, channels)
        if count is None and channels is not None and channels[0] > 1 and channels[1] == 1:
            depthwise, single = (repr(f"{name}={n}") if self._needs_glob else n for n in ("depthwise", "1"))
            raise ValueError(
                "a filter with one input channel may be depthwise or not, and the bytes differ; "
                f"pass --groups {depthwise} or --groups {single}"
            )
        return count or 1

    def check_all_used(self) -> None:
        """Refuse a rule that decided nothing: a mistyped glob would otherwise pack a grouped filter as one group."""
        for rule in self._rules:
            if rule not in self._used:
                raise ValueError(
                    f"--groups {str(rule)!r} applies to no converted tensor; check its glob, that no later --groups "
                    "overrides it, and for depthwise that the filter has one input channel"
                )
