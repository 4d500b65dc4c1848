"""Runs one case: builds its contenders, checks them against eager torch, and times those that agree."""

import gc
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import torch

from . import peers
from .agreement import assert_agree, largest_relative_error
from .case import Case, Stopwatch, Work
from .peers.pytorch import Problem
from .results import COPY, Result
from .settings import Settings
from .timing import MIN_ROUNDS, Contender, median_seconds, seconds_without_a_core

DISTURBED_SHARE = 0.3


def run_case(case: Case, settings: Settings) -> Result:
    result = Result(case.name, [tag.value for tag in case.tags])
    try:
        _measure(case, settings, result)
    except Exception as error:  # one broken case must not cost the rest of a long run
        result.failures["case"] = _describe(error)
    torch.compiler.reset()  # cases share code objects, which would reach Dynamo's recompile limit
    gc.collect()
    gc.freeze()  # what survives is the libraries' own, and slow to scan again
    return result


def _measure(case: Case, settings: Settings, result: Result) -> None:
    torch.manual_seed(0)
    with torch.device(settings.device):
        work = case.build()
    if isinstance(work, Stopwatch):
        if settings.check_only:
            work.seconds()
        else:
            result.seconds["api"] = statistics.median(work.seconds() for _ in range(MIN_ROUNDS))
        result.agreed.append("api")
        return

    problem = Problem(work)
    _record_sizes(problem, result)
    contenders = dict(_checked_contenders(problem, settings, result))
    contenders |= _asides(problem)
    result.errors = _errors(work, contenders)
    contenders[COPY] = _copy(result.moved_bytes, settings.device)
    if not settings.check_only:
        start, waited = time.perf_counter(), seconds_without_a_core()
        result.seconds = median_seconds(contenders, settings)
        result.disturbed = seconds_without_a_core() - waited > DISTURBED_SHARE * (time.perf_counter() - start)


def _checked_contenders(problem: Problem, settings: Settings, result: Result) -> Iterator[tuple[str, Contender]]:
    work = problem.work
    makers: dict[str, Callable[[], Contender | None]] = {
        name: partial(problem.contender, torch.compile(function, **peers.COMPILE) if work.compile_ours else function)
        for name, function in work.ours.items()
    }
    makers |= {name: partial(peers.contender, name, problem) for name in settings.peers if name not in work.without}
    for name, make in makers.items():
        try:
            if (contender := make()) is None:
                continue
            if name != "eager":
                assert_agree(contender.to_tensors(contender.call()), problem.expected, work.tolerance)
        except Exception as error:
            result.failures[name] = _describe(error)
        else:
            result.agreed.append(name)
            yield name, contender


def _asides(problem: Problem) -> dict[str, Contender]:
    asides = {
        name: problem.contender(aside.function, aside.inputs, aside.threads)
        for name, aside in problem.work.asides.items()
    }
    for contender in asides.values():
        contender.call()
    return asides


def _errors(work: Work, contenders: Mapping[str, Contender]) -> dict[str, float]:
    approximations = [name for name, aside in work.asides.items() if aside.approximates]
    if not approximations:
        return {}
    exact = work.eager(*(x.detach().double() for x in work.tensors))
    return {
        name: largest_relative_error(contender.to_tensors(contender.call())[0], exact)
        for name, contender in contenders.items()
        if name in ("api", *approximations)
    }


def _record_sizes(problem: Problem, result: Result) -> None:
    inputs = problem.work.tensors
    output, *gradients = problem.expected
    result.elements = max(x.numel() for x in (*inputs, output))
    result.output_bytes = output.nbytes
    result.largest_input_bytes = max(_distinct_bytes([x]) for x in inputs)
    # A backward reads the inputs again, and an upstream gradient of the output's size.
    result.moved_bytes = (2 if gradients else 1) * _distinct_bytes([*inputs, output]) + _distinct_bytes(gradients)


def _distinct_bytes(tensors: Sequence[torch.Tensor]) -> int:
    """An expanded tensor counts for its storage, and a slice for its elements."""
    return sum(min(x.nbytes, x.untyped_storage().nbytes()) for x in tensors)


def _copy(moved_bytes: int, device: str) -> Contender:
    source = torch.ones(max(1, moved_bytes // 8), dtype=torch.float32, device=device)  # half read, half written
    return Contender(partial(source.clone().copy_, source), lambda copied: (copied,))


def _describe(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:400]}"
