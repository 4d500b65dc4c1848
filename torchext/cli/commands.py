"""The commands and their options."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import torch
import typer

import torchext
from torchext.cli.convert import convert_file
from torchext.cli.explain import describe
from torchext.cli.groups import GroupsRules, filter_channels
from torchext.cli.plan import Request
from torchext.cli.safe_write import check_destination, replacing
from torchext.cli.values import GroupsRule, Ints, parse_dtype, parse_format, parse_groups, parse_ints
from torchext.descriptor import TensorDesc
from torchext.formats import Format

app = typer.Typer(
    help="Convert tensors between plain and blocked layouts.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_FORMATS = ", ".join(format.name for format in Format)
_DEFAULT_ORIGIN = {4: Format.NCHW, 5: Format.NCDHW, None: Format.ND}


def _option(flag: str, parser: object, metavar: str, help: str) -> object:
    return typer.Option(flag, parser=parser, metavar=metavar, help=help)  # type: ignore[call-overload]


To = Annotated[
    Format, _option("--to", parse_format, "FORMAT", f"One of {_FORMATS}; an alias (5HD, NZ, FZ); an ACL id.")
]
C0 = Annotated[
    int | None, typer.Option("--c0", min=1, metavar="N", help="Block size. Default: 32 for one-byte types, else 16.")
]
Force = Annotated[bool, typer.Option("--force", help="Overwrite the output if it exists.")]


@app.command()
def info() -> None:
    """Print the build and the instruction set in use."""
    _print_table(torchext.build_info())


@app.command()
def convert(
    source: Annotated[Path, typer.Argument(metavar="IN", exists=True, dir_okay=False, help="The file to read.")],
    target: Annotated[Path, typer.Argument(metavar="OUT", help="The file to write.")],
    src: Annotated[Format, _option("--from", parse_format, "FORMAT", "The input's format, named as for --to.")],
    dst: To,
    shape: Annotated[
        Ints | None,
        _option("--shape", parse_ints, "1,3,224,224", "The plain shape: for raw input, and to unpack an array."),
    ] = None,
    dtype: Annotated[
        torch.dtype | None, _option("--dtype", parse_dtype, "DTYPE", "The element type of a raw input.")
    ] = None,
    cast: Annotated[
        torch.dtype | None, _option("--cast", parse_dtype, "DTYPE", "The element type to convert to.")
    ] = None,
    scale: Annotated[
        float | None,
        typer.Option(metavar="S", help="Quantize (with --cast int8 or uint8) or dequantize by this scale."),
    ] = None,
    zero_point: Annotated[int | None, typer.Option(metavar="Z", help="The code that stands for 0. Default: 0.")] = None,
    c0: C0 = None,
    groups: Annotated[
        list[GroupsRule] | None,
        _option(
            "--groups",
            parse_groups,
            "[GLOB=]N|depthwise",
            "A filter's groups. A checkpoint needs the glob. Repeatable.",
        ),
    ] = None,
    match: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="The tensors to convert. Default: those of the format's rank. Repeatable."),
    ] = None,
    force: Force = False,
) -> None:
    """Convert a .npy, raw .bin or .safetensors file to another layout."""
    request = Request(src, dst, shape, dtype, cast, scale, zero_point, c0, groups or [], match or [])
    typer.echo(convert_file(source, target, request, force))


@app.command()
def explain(
    shape: Annotated[Ints, _option("--shape", parse_ints, "1,20,4,4", "The plain shape.")],
    dst: To,
    src: Annotated[
        Format | None,
        _option("--from", parse_format, "FORMAT", "The plain format. Default: NCHW; NCDHW if 5-D; ND for NZ and ZZ."),
    ] = None,
    dtype: Annotated[
        torch.dtype | None, _option("--dtype", parse_dtype, "DTYPE", "The element type. Default: float16.")
    ] = None,
    c0: C0 = None,
    groups: Annotated[GroupsRule | None, _option("--groups", parse_groups, "N|depthwise", "A filter's groups.")] = None,
    index: Annotated[Ints | None, _option("--index", parse_ints, "0,17,2,3", "A plain index to locate.")] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE.png", help="Draw the mapping: .png, .svg or .pdf.")] = None,
    force: Force = False,
) -> None:
    """Show how a shape is stored in a layout, and where an index lands."""
    origin = _DEFAULT_ORIGIN[dst.rank] if src is None else src
    rules = GroupsRules([] if groups is None else [groups], needs_glob=False)
    count = rules.given("", filter_channels(shape, origin, dst)) or 1
    rules.check_all_used()
    desc = TensorDesc(shape, dtype or torch.float16, dst, origin=origin, c0=c0, groups=count)
    facts = describe(desc, index)
    if plot is not None:
        check_destination(plot, force)
        try:
            from torchext.cli.plot import save_plot  # matplotlib is slow to import, and only this option needs it.
        except ModuleNotFoundError as error:
            raise ValueError(f"--plot needs matplotlib ({error}); run: pip install matplotlib") from error
        with replacing(plot, force) as draft:
            save_plot(desc, index, draft)
    _print_table(facts)


def _print_table(rows: Mapping[str, object]) -> None:
    width = max(map(len, rows))
    for label, value in rows.items():
        typer.echo(f"{label:<{width}}  {value}")
