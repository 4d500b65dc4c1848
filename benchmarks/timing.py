"""Times calls against each other, in interleaved rounds."""

import math
import resource
import statistics
import threading
import time
import timeit
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

import torch

from .settings import Settings

BATCH_SECONDS = 0.004
WARM_UP_BELOW_SECONDS = 0.02
COLD_CALLS, LONGEST_COLD_SECONDS = 5, 0.3
MIN_ROUNDS, MAX_ROUNDS = 3, 15
SPIN_LIMIT_SECONDS = 0.3
HEAP_GROWTH_ATTEMPTS = 12
STRAY_FAULTS = 32


@dataclass(frozen=True)
class Contender:
    call: Callable[[], Any]  # all that is timed
    to_tensors: Callable[[Any], tuple[torch.Tensor, ...]]  # its result, in the reference's form
    pool: str = "openmp"  # whose threads it leaves spinning
    threads: int | None = None  # torch's, where they differ from the run's


def median_seconds(contenders: Mapping[str, Contender], settings: Settings) -> dict[str, float]:
    """Seconds per call. Each round gives everyone one batch, so that drift in the machine's speed hits all alike."""
    deadline = time.perf_counter() + settings.seconds_per_case
    bench = _Bench(settings)
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    estimates = {}
    for name, contender in contenders.items():
        estimates[name] = bench.estimate(contender)
        if estimates[name] >= LONGEST_COLD_SECONDS:
            samples[name].append(estimates[name])

    random = Random(0)
    for _ in range(MAX_ROUNDS):
        in_time = time.perf_counter() < deadline
        # A new order each round, so that nobody always inherits the same caches. A pool's users stay together.
        for name in sorted(contenders, key=lambda name: (contenders[name].pool, random.random())):
            if in_time or len(samples[name]) < MIN_ROUNDS:
                samples[name].append(bench.sample(contenders[name], estimates[name]))
    bench.close()
    return {name: statistics.median(times) for name, times in samples.items()}


class _Bench:
    def __init__(self, settings: Settings) -> None:
        self._clock = _cuda_clock if settings.device == "cuda" else time.perf_counter
        self._attempts = HEAP_GROWTH_ATTEMPTS if settings.regime == "no-faults" else 1
        self._threads = torch.get_num_threads()
        self._pool: str | None = None

    def estimate(self, contender: Contender) -> float:
        self._hand_over(contender)
        calls = 1
        while (seconds := self._per_call(contender, calls)) * calls < BATCH_SECONDS / 4:
            calls *= 4
        # Cold calls must not pass for a slow contender's usual time. In a virtual machine, the first few wait for
        # the host to back their pages.
        for attempt in range(COLD_CALLS):
            if seconds >= LONGEST_COLD_SECONDS or (attempt and seconds < WARM_UP_BELOW_SECONDS):
                break
            seconds = min(seconds, self._per_call(contender, calls))
        return seconds

    def sample(self, contender: Contender, estimate: float) -> float:
        self._hand_over(contender)
        calls = math.ceil(BATCH_SECONDS / estimate)
        if estimate < WARM_UP_BELOW_SECONDS:
            self._per_call(contender, calls)  # wakes its threads; the last cache level takes many passes to refill
        return self._per_call(contender, calls)

    def close(self) -> None:
        _use_threads(self._threads)

    def _per_call(self, contender: Contender, calls: int) -> float:
        # Aligned blocks fragment glibc's heap, so even an untrimmed one grows for several calls before it settles.
        for _ in range(self._attempts):
            faults = _page_faults()
            seconds = timeit.timeit(contender.call, timer=self._clock, number=calls)
            if _page_faults() - faults <= STRAY_FAULTS:
                break
        return seconds / calls

    def _hand_over(self, contender: Contender) -> None:
        _use_threads(contender.threads or self._threads)
        if contender.pool != self._pool:
            _wait_for_idle_threads()
            self._pool = contender.pool


def _page_faults() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt


def _cuda_clock() -> float:
    torch.cuda.synchronize()
    return time.perf_counter()


def _use_threads(count: int) -> None:
    if torch.get_num_threads() != count:
        torch.set_num_threads(count)


def _wait_for_idle_threads() -> None:
    """Pools spin after their work. Forbidding that would slow their own next call, so wait until they sleep."""
    deadline = time.perf_counter() + SPIN_LIMIT_SECONDS
    while _another_thread_runs() and time.perf_counter() < deadline:
        time.sleep(0.001)


def _another_thread_runs() -> bool:
    states = {thread: stat.rpartition(") ")[2][0] for thread, stat in _thread_files("stat")}
    return any(state == "R" and thread != threading.get_native_id() for thread, state in states.items())


def seconds_without_a_core() -> float:
    """How long this process's threads have been ready to run while something else ran."""
    return sum(int(schedstat.split()[1]) for _, schedstat in _thread_files("schedstat")) / 1e9


def _thread_files(name: str) -> Iterator[tuple[int, str]]:
    for task in Path("/proc/self/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):  # it ended meanwhile
            yield int(task.name), (task / name).read_text()
