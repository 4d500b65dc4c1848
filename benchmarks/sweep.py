"""Draws seeded random cases, times them as the benchmark does, and lists the worst ratios."""

import os
import re
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import product
from multiprocessing import get_context
from unittest import mock

import torch

from .families.drawn import draw_case
from .harness import run_case
from .report import case_line, print_summary
from .results import OURS, Result
from .settings import Settings, positive_int, timing_parser

# ONNX Runtime has no such switch, and keeps its widest vectors.
ISA_ENVIRONMENT = {
    "native": {},
    "avx2": {
        "ATEN_CPU_CAPABILITY": "avx2",
        "ONEDNN_MAX_CPU_ISA": "AVX2",
        "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
        "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
    },
}


def _run_share(settings: Settings, isa: str, seed: int, indices: list[int], max_elements: int) -> list[Result]:
    settings.apply()
    results = []
    for index in indices:
        case = draw_case(seed, index, max_elements)
        results.append(run_case(replace(case, name=_name(case.name, settings.threads, isa)), settings))
        print(case_line(results[-1]), flush=True)
    return results


def _name(case_name: str, threads: int, isa: str) -> str:
    return f"{case_name}/threads{threads}.{isa}"


def _chosen(pattern: re.Pattern[str], seed: int, index: int, max_elements: int, threads: int, isa: str) -> bool:
    return bool(pattern.search(_name(draw_case(seed, index, max_elements).name, threads, isa)))


def main() -> int:
    has_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
    parser = timing_parser("benchmarks.sweep", __doc__)
    parser.add_argument("--seed", type=int, required=True, help="use a new one each round; -k /INDEX/ repeats a case")
    parser.add_argument("--cases", type=positive_int, default=60)
    parser.add_argument("--max-elements", type=positive_int, default=100_000_000)
    parser.add_argument("--threads", type=positive_int, nargs="+", default=[1, 2], help="cases take turns among these")
    parser.add_argument(
        "--isa", nargs="+", choices=ISA_ENVIRONMENT, default=["native", "avx2"] if has_avx512 else ["native"]
    )
    parser.set_defaults(seconds=0.4)
    options = parser.parse_args()

    setups = list(product(options.threads, options.isa))
    settings = Settings.parse(options, max(options.threads))
    run = settings.new_run()
    for turn, (threads, isa) in enumerate(setups):
        share = range(turn, options.cases, len(setups))
        indices = [i for i in share if _chosen(options.pattern, options.seed, i, options.max_elements, threads, isa)]
        if not indices:
            continue
        # Libraries fix their ISA and their pools as they load, so each setup needs a process of its own.
        with mock.patch.dict(os.environ, ISA_ENVIRONMENT[isa]), ProcessPoolExecutor(1, get_context("spawn")) as child:
            arguments = replace(settings, threads=threads), isa, options.seed, indices, options.max_elements
            run.results += child.submit(_run_share, *arguments).result()
        if options.json:
            run.save(options.json)
    if not run.results:
        parser.error(f"no case matches {options.pattern.pattern!r}")
    print_summary(run)
    # Peers differ on special values. That is listed, and is no failure of ours.
    return int(any(who in (*OURS, "case") for result in run.results for who in result.failures))


if __name__ == "__main__":
    raise SystemExit(main())
