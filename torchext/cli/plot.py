"""`torchext explain --plot`: a layout as a picture. Each element has one colour and number on both sides."""

import math
from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from torchext.cli.explain import describe, storage_index
from torchext.descriptor import TensorDesc
from torchext.layouts import transdata
from torchext.shapes import Shape

_MOST_ELEMENTS = 2**22
_MOST_TILE_LABELS = 80
_WIDTH_INCHES = 12
_PADDING_COLOUR, _MARK_COLOUR = "#dddddd", "#e6001a"


class _Mosaic:
    """A tensor as tiles of its last two axes, in reading order, with a gap around each."""

    def __init__(self, shape: Shape) -> None:
        *self.leading, self.height, self.width = (1,) * (2 - len(shape)) + shape
        self.tiles = math.prod(self.leading)
        self.gap = max(1, round(math.sqrt(math.prod(shape)) / 25)) if self.tiles <= _MOST_TILE_LABELS else 1
        self.pitch_y, self.pitch_x = self.height + self.gap, self.width + self.gap
        wide = math.sqrt(2.5 * self.tiles * self.pitch_y / self.pitch_x)
        # A count that fills the last row shows the period of the leading axes.
        self.columns = min(
            range(1, min(self.tiles, math.ceil(2 * wide)) + 1),
            key=lambda count: abs(math.log(count / wide)) + (0.4 if self.tiles % count else 0),
        )
        self.size_y, self.size_x = math.ceil(self.tiles / self.columns) * self.pitch_y, self.columns * self.pitch_x

    def cell(self, offset: np.typing.ArrayLike) -> tuple[np.typing.NDArray[np.int64], np.typing.NDArray[np.int64]]:
        """The row and column in the picture of the elements at `offset`."""
        tile, y, x = np.unravel_index(np.asarray(offset), (self.tiles, self.height, self.width))
        return tile // self.columns * self.pitch_y + self.gap + y, tile % self.columns * self.pitch_x + x


def save_plot(desc: TensorDesc, index: Sequence[int] | None, path: Path) -> None:
    """Draw the plain tensor above its storage, with the element at `index` outlined."""
    count, stored = math.prod(desc.shape), math.prod(desc.storage_shape)
    if not 0 < stored <= _MOST_ELEMENTS:
        raise ValueError(f"--plot draws 1 to {_MOST_ELEMENTS} stored elements, and this shape has {stored}")
    plain = torch.arange(1, count + 1, dtype=torch.int32).reshape(desc.shape)  # From 1, since padding is 0.
    storage = transdata(plain, desc.origin, desc.format, c0=desc.c0, groups=desc.groups)
    mosaics = _Mosaic(desc.shape), _Mosaic(desc.storage_shape)
    heights = [min(max(_WIDTH_INCHES * mosaic.size_y / mosaic.size_x, 1), 6.5) for mosaic in mosaics]

    figure = Figure(figsize=(_WIDTH_INCHES, sum(heights) + 1.4), layout="constrained")
    facts = describe(desc, index)
    colours = matplotlib.colormaps["viridis"].with_extremes(under=_PADDING_COLOUR)
    marks = (None, None) if index is None else (plain[tuple(index)].item() - 1, desc.offset(index))
    for axes, mosaic, height, numbers, label, mark in zip(
        figure.subplots(2, height_ratios=heights),
        mosaics,
        heights,
        (plain - 1, storage - 1),
        ("plain shape", "storage shape"),
        marks,
        strict=True,
    ):
        cell_points = 72 * min(_WIDTH_INCHES / mosaic.size_x, height / mosaic.size_y)
        axes.set_title(f"{label} {facts[label]}", loc="left")
        _draw_cells(axes, mosaic, numbers.flatten().numpy(), colours, count, cell_points)
        _label_tiles(axes, mosaic)
        if mark is not None:
            row, column = mosaic.cell(mark)
            side = max(1, 10 / cell_points)  # Large enough to find among small cells.
            corner = float(column) - side / 2, float(row) - side / 2
            axes.add_patch(Rectangle(corner, side, side, fill=False, color=_MARK_COLOUR, linewidth=2.5, clip_on=False))

    legend = [
        Patch(color=colours(0.5), label="an element, by its row-major position in the plain tensor"),
        Patch(color=_PADDING_COLOUR, label=f"padding: {facts['padding']}"),
    ]
    if index is not None:
        label = f"{tuple(index)} \N{RIGHTWARDS ARROW} {storage_index(desc, index)}"
        legend.append(Patch(fill=False, edgecolor=_MARK_COLOUR, linewidth=2, label=label))
    figure.legend(handles=legend, loc="outside lower center", ncols=len(legend), frameon=False)
    figure.savefig(path, dpi=100, format=path.suffix.removeprefix("."))


def _draw_cells(
    axes: Axes, mosaic: _Mosaic, numbers: np.typing.NDArray[np.int32], colours: Colormap, count: int, cell_points: float
) -> None:
    rows, columns = mosaic.cell(np.arange(numbers.size))
    image = np.full((mosaic.size_y, mosaic.size_x), np.nan, dtype=np.float32)
    image[rows, columns] = numbers
    scale = Normalize(0, max(count - 1, 1))
    axes.imshow(image, cmap=colours, norm=scale, interpolation="auto", interpolation_stage="rgba")
    axes.set_anchor("NW")
    axes.set_axis_off()
    font_size = min(11, 1.3 * cell_points / max(2, len(str(count - 1))))
    if font_size < 5:
        return
    for row, column, number in zip(rows, columns, numbers, strict=True):
        if number >= 0:
            ink = "white" if number < 0.6 * count else "black"
            axes.text(column, row, str(number), ha="center", va="center", size=font_size, color=ink, in_layout=False)


def _label_tiles(axes: Axes, mosaic: _Mosaic) -> None:
    if not mosaic.leading or mosaic.tiles > _MOST_TILE_LABELS:
        return
    for tile, position in enumerate(np.ndindex(*mosaic.leading)):
        row, column = mosaic.cell(tile * mosaic.height * mosaic.width)
        label = f"[{','.join(map(str, position))}]"
        axes.text(float(column) - 0.5, float(row) - 0.5, label, va="bottom", size=8, in_layout=False)
