"""Parsers for the values of options."""

import dataclasses
import fnmatch
import re

import torch
import typer

from torchext.descriptor import dtype_name
from torchext.formats import Format

_DTYPES = {
    name: dtype
    for name, dtype in vars(torch).items()
    if isinstance(dtype, torch.dtype)
    and re.match(r"bool|u?int(8|16|32|64)|b?float(?!4)|complex(64|128)|half|double", name)
}


class Ints(tuple[int, ...]):
    """A shape or an index. Typer would read a bare tuple as several words."""


@dataclasses.dataclass(frozen=True)
class GroupsRule:
    """One `--groups [GLOB=]N|depthwise`. `count` is `None` for depthwise."""

    glob: str | None
    count: int | None

    def __str__(self) -> str:
        return ("" if self.glob is None else f"{self.glob}=") + str(self.count or "depthwise")


def name_matches(name: str, glob: str) -> bool:
    """Whether a tensor's name is `glob` or matches it, in any letter case."""
    return name == glob or fnmatch.fnmatchcase(name.lower(), glob.lower())


def parse_ints(text: str) -> Ints:
    """`1,3,224,224`, also as `1x3x224x224` or as Python prints a tuple or a list."""
    if text.replace(" ", "") in ("()", "[]"):
        return Ints()
    try:
        return Ints(int(part) for part in re.split("[,xX]", text.strip("()[] ").removesuffix(",")))
    except ValueError:
        raise typer.BadParameter(f"expected whole numbers between commas, such as 1,3,224,224; got {text!r}") from None


def parse_format(text: str) -> Format:
    """A name, an alias or an ACL id."""
    try:
        return Format.parse(int(text) if text.isdecimal() else text)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def parse_dtype(text: str) -> torch.dtype:
    """torch's name for an element type."""
    dtype = _DTYPES.get(text.lower().removeprefix("torch."))
    if dtype is None:
        known = ", ".join(dict.fromkeys(map(dtype_name, _DTYPES.values())))
        raise typer.BadParameter(f"unknown dtype {text!r}; the known ones are {known}")
    return dtype


def parse_groups(text: str) -> GroupsRule:
    """`[GLOB=]N` or `[GLOB=]depthwise`."""
    glob, _, count = text.rpartition("=")
    if count.lower() == "depthwise":
        return GroupsRule(glob or None, None)
    if not count.isdecimal() or int(count) < 1:
        raise typer.BadParameter(f"expected [GLOB=]N with N at least 1, or [GLOB=]depthwise; got {text!r}")
    return GroupsRule(glob or None, int(count))
