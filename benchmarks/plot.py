"""Plots saved runs: every case's speed-up over its fastest peer, by family, one panel for each run."""

import argparse
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from .report import saved_run
from .results import Run

FASTER, SLOWER = "#2b6cb0", "#dd6b20"


def _draw(axes: Axes, run: Run, families: list[str]) -> None:
    by_family = run.speedups_by_family()
    for family, speedups in by_family.items():
        row = families.index(family)
        spread = np.linspace(-0.3, 0.3, len(speedups) + 2)[1:-1]  # keeps equal cases apart
        colours = [FASTER if speedup >= 1 else SLOWER for speedup in speedups]
        axes.scatter(speedups, row + spread, s=18, c=colours, alpha=0.8, linewidths=0)
        axes.scatter(geometric_mean(speedups), row, s=260, c="black", marker="|")
    overall = geometric_mean(speedup for speedups in by_family.values() for speedup in speedups)
    axes.axvline(1, color="grey", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}x" if value >= 1 else f"1/{1 / value:g}"))
    axes.set_yticks(range(len(families)), families, parse_math=False)
    axes.set_ylim(len(families) - 0.5, -0.5)
    axes.grid(axis="x", alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_title(f"{run.regime}, threads: {run.threads}, geometric mean {overall:.2f}x", parse_math=False)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.plot", description=__doc__)
    parser.add_argument("runs", nargs="+", type=saved_run, metavar="FILE", help="saved with --json")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the picture, such as speed.png")
    options = parser.parse_args()
    runs: list[Run] = options.runs
    if not all(run.speedups_by_family() for run in runs):
        parser.error("every run needs timings of torchext and a peer; one from --check-only has none")

    families = list(dict.fromkeys(family for run in runs for family in run.speedups_by_family()))
    figure = Figure(figsize=(3 + 4.5 * len(runs), 1.8 + 0.36 * len(families)), layout="constrained")
    for axes, run in zip(figure.subplots(1, len(runs), sharex=True, sharey=True, squeeze=False)[0], runs, strict=True):
        _draw(axes, run, families)
    machine = runs[0].machine
    figure.suptitle(f"torchext against the fastest peer, on {machine.get('gpu', machine['cpu'])}", parse_math=False)
    figure.supxlabel("speed-up (dot: one case; bar: the family's geometric mean)", fontsize="medium")
    figure.savefig(options.output, dpi=130)


if __name__ == "__main__":
    main()
