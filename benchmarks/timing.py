"""Times calls against each other, in interleaved rounds."""

import math
import statistics
import threading
import time
import timeit
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

BATCH_SECONDS = 0.004
WARM_UP_BELOW_SECONDS = 0.02
MIN_ROUNDS, MAX_ROUNDS = 3, 15
SPIN_LIMIT_SECONDS = 0.3


@dataclass(frozen=True)
class Contender:
    call: Callable[[], Any]  # all that is timed
    to_tensors: Callable[[Any], tuple[torch.Tensor, ...]]  # its result, in the reference's form
    pool: str = "openmp"  # whose threads it leaves spinning
    threads: int | None = None  # torch's, where they differ from the run's


def median_seconds(contenders: Mapping[str, Contender], device: str, budget: float) -> dict[str, float]:
    """Seconds per call. Each round gives everyone one batch, so that drift in the machine's speed hits all alike."""
    deadline = time.perf_counter() + budget
    bench = _Bench(device)
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    estimates = {}
    for name, contender in contenders.items():
        estimates[name] = bench.estimate(contender)
        if estimates[name] >= WARM_UP_BELOW_SECONDS:
            samples[name].append(estimates[name])

    names = list(contenders)
    for index in range(MAX_ROUNDS):
        in_time = time.perf_counter() < deadline
        first = index % len(names)
        for name in names[first:] + names[:first]:
            if in_time or len(samples[name]) < MIN_ROUNDS:
                samples[name].append(bench.sample(contenders[name], estimates[name]))
    bench.close()
    return {name: statistics.median(times) for name, times in samples.items()}


class _Bench:
    def __init__(self, device: str) -> None:
        self._clock = _cuda_clock if device == "cuda" else time.perf_counter
        self._threads = torch.get_num_threads()
        self._pool: str | None = None

    def estimate(self, contender: Contender) -> float:
        self._hand_over(contender)
        calls = 1
        while (seconds := self._per_call(contender, calls)) * calls < BATCH_SECONDS / 4:
            calls *= 4
        # A cold first call must not pass for a slow contender's usual time.
        return min(seconds, self._per_call(contender, calls)) if seconds < WARM_UP_BELOW_SECONDS else seconds

    def sample(self, contender: Contender, estimate: float) -> float:
        self._hand_over(contender)
        calls = math.ceil(BATCH_SECONDS / estimate)
        if estimate < WARM_UP_BELOW_SECONDS:
            self._per_call(contender, math.ceil(calls / 4))  # wakes its threads and refills the caches
        return self._per_call(contender, calls)

    def close(self) -> None:
        _use_threads(self._threads)

    def _per_call(self, contender: Contender, calls: int) -> float:
        return timeit.timeit(contender.call, timer=self._clock, number=calls) / calls

    def _hand_over(self, contender: Contender) -> None:
        _use_threads(contender.threads or self._threads)
        if contender.pool != self._pool:
            _wait_for_idle_threads()
            self._pool = contender.pool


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
    for task in Path("/proc/self/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):  # it ended meanwhile
            state = (task / "stat").read_text().rpartition(") ")[2][0]
            if state == "R" and int(task.name) != threading.get_native_id():
                return True
    return False
