"""Prints saved runs, as text or as Markdown tables: their cases, targets and worst cases."""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import geometric_mean

from .results import COPY, OURS, PEERS, Result, Run
from .targets import Outcome, outcomes

WORST_CASES = 12
NAME_WIDTH = 66
COLUMNS = (*OURS, *PEERS, COPY)

Table = tuple[str, Sequence[str], list[Sequence[str]]]  # title, header, rows


def duration(seconds: float) -> str:
    for unit, name in ((1e-6, "us"), (1e-3, "ms")):
        if seconds < 999.5 * unit:
            return f"{seconds / unit:.3g}{name}"
    return f"{seconds:.3g}s"


def case_line(result: Result) -> str:
    """The speed-up over the fastest peer, the share of a copy's speed, and everyone's time."""
    if result.seconds:
        times = " ".join(f"{name}={duration(seconds)}" for name, seconds in result.seconds.items())
        figures = f"{_ratio(result.speedup()):>7} {_copy_share(result):>5}  {times}"
    else:
        figures = f"agree: {' '.join(result.agreed)}"
    failed = f"FAILED: {' '.join(result.failures)}" if result.failures else ""
    return " ".join(filter(None, (result.name.ljust(NAME_WIDTH), figures, _errors(result), _busy(result), failed)))


def print_summary(run: Run) -> None:
    print(f"\n{_heading(run)}")
    for table in _summary(run):
        print(f"\n{_as_text(table)}")


def markdown(run: Run) -> str:
    tables = map(_as_markdown, (*_summary(run), _cases(run)))
    return "\n\n".join((f"## {_heading(run)}", f"`{run.command}`", *tables)) + "\n"


def _heading(run: Run) -> str:
    machine = ", ".join(f"{key} {value}" for key, value in run.machine.items())
    heading = f"{len(run.results)} cases on {run.device}, {run.regime} regime, threads {run.threads} ({machine})"
    disturbed = sum(result.disturbed for result in run.results)
    return f"{heading}. {disturbed} ran on a BUSY machine: time them again" if disturbed else heading


def _summary(run: Run) -> list[Table]:
    is_sweep = all(result.family == "sweep" for result in run.results)
    tables = (_families(run), *(() if is_sweep else (_targets(run),)), *_worst(run), _failures(run))
    return [(title, header, rows) for title, header, rows in tables if rows]


def _families(run: Run) -> Table:
    rows = [
        (family, str(len(ratios)), *(_ratio(combine(ratios)) for combine in (geometric_mean, min, max)))
        for family, ratios in run.speedups_by_family().items()
    ]
    return "Against the fastest peer", ("family", "cases", "geometric mean", "worst", "best"), rows


def _targets(run: Run) -> Table:
    header = ("group", "target", "against", "of", "goal", "measured", "verdict", "notes")
    return "Targets", header, [_target_row(outcome) for outcome in outcomes(run)]


def _target_row(outcome: Outcome) -> Sequence[str]:
    target, notes = outcome.target, []
    if outcome.at_copy_speed:
        notes.append(f"{_ratio(outcome.credited)} counting {outcome.at_copy_speed} at copy speed as met")
    if outcome.short and not outcome.met:
        name, ratio = outcome.short[0]
        notes.append(f"{len(outcome.short)} short, worst {name} at {_ratio(ratio)}")
    if outcome.missing_peers:
        notes.append(f"run without {', '.join(outcome.missing_peers)}")
    met = "met so far" if outcome.missing_peers else "met"
    return (
        target.group,
        target.title,
        "every peer" if target.against == PEERS else ", ".join(target.against),
        f"{'mean' if target.mean else 'worst'} of {outcome.cases}",
        _ratio(target.goal),
        _ratio(outcome.measured),
        {True: met, False: "MISSED", None: ""}[outcome.met],
        "; ".join(notes),
    )


def _worst(run: Run) -> list[Table]:
    timed = sorted((result for result in run.results if result.speedup()), key=Result.speedup)
    header = ("case", "torchext", "fastest peer", "its time", "speed-up", "of copy")

    def rows(small: bool, count: int) -> list[Sequence[str]]:
        return [
            (r.name, _time(r, "api"), r.fastest(), _time(r, r.fastest()), _ratio(r.speedup()), _copy_share(r))
            for r in timed
            if r.small == small
        ][:count]

    return [
        ("Worst cases, 10k elements and up", header, rows(False, WORST_CASES)),
        ("Worst smaller cases", header, rows(True, WORST_CASES // 3)),
    ]


def _failures(run: Run) -> Table:
    rows = [(result.name, who, why) for result in run.results for who, why in result.failures.items()]
    return "Failures (not timed, and in no figure above)", ("case", "who", "why"), rows


def _cases(run: Run) -> Table:
    columns = [name for name in COLUMNS if any(name in result.seconds for result in run.results)]

    def row(result: Result) -> Sequence[str]:
        asides = [f"{name} {_time(result, name)}" for name in result.seconds if name not in COLUMNS]
        notes = ", ".join(filter(None, (*asides, _errors(result), _busy(result))))
        times = (_time(result, name) for name in columns)
        return result.name, _ratio(result.speedup()), _copy_share(result), *times, notes

    return "Every case", ("case", "speed-up", "of copy", *columns, "notes"), list(map(row, run.results))


def _time(result: Result, name: str | None) -> str:
    return duration(result.seconds[name]) if name in result.seconds else ""


def _ratio(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}x"


def _copy_share(result: Result) -> str:
    share = result.speedup([COPY])
    return "" if share is None else f"{share:.0%}"


def _busy(result: Result) -> str:
    return "BUSY" if result.disturbed else ""


def _errors(result: Result) -> str:
    errors = " ".join(f"{name}={error:.0e}" for name, error in result.errors.items())
    return errors and f"relative error: {errors}"


def _as_text(table: Table) -> str:
    title, header, rows = table
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join((title, *("  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *rows))))


def _as_markdown(table: Table) -> str:
    title, header, rows = table

    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(cell.replace("|", r"\|").replace("<", "&lt;") for cell in cells) + " |"

    return "\n".join((f"### {title}\n", line(header), line("---" for _ in header), *map(line, rows)))


def saved_run(text: str) -> Run:
    try:
        return Run.load(Path(text))
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise argparse.ArgumentTypeError(f"{text} is not a run saved with --json: {error}") from error


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.report", description=__doc__)
    parser.add_argument("runs", nargs="+", type=saved_run, metavar="FILE", help="saved with --json")
    parser.add_argument("--markdown", type=Path, metavar="OUT", help="write Markdown tables here instead")
    options = parser.parse_args()
    if options.markdown:
        options.markdown.write_text("\n".join(map(markdown, options.runs)))
        return
    for run in options.runs:
        print(*map(case_line, run.results), sep="\n")
        print_summary(run)


if __name__ == "__main__":
    main()
