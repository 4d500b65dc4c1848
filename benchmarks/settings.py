"""The options that every timed run shares, and the state of the process that they ask for."""

import argparse
import ctypes
import os
import platform
import re
import shlex
import sys
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import torch

import torchext

from .results import PEERS, TORCH_PEERS, Run

ROOT = Path(__file__).resolve().parents[1]
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -3, -4, -8  # <malloc.h>


@dataclass(frozen=True)
class Settings:
    device: str
    regime: str
    threads: int
    peers: tuple[str, ...]
    check_only: bool
    seconds_per_case: float

    @classmethod
    def parse(cls, options: argparse.Namespace, threads: int) -> "Settings":
        available = PEERS if options.device == "cpu" else TORCH_PEERS
        peers = tuple(peer for peer in available if peer in options.peers)
        return cls(options.device, options.regime, threads, peers, options.check_only, options.seconds)

    def apply(self) -> None:
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(ROOT / "build" / "inductor-cache"))
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # no pool of workers starting up beside a timing
        os.environ["OMP_NUM_THREADS"] = str(self.threads)  # for child processes
        os.environ["PJRT_NPROC"] = str(self.threads)  # XLA's pool
        os.environ["JAX_PLATFORMS"] = "cpu"
        torch.set_num_threads(self.threads)
        if self.regime == "no-faults":
            # Thresholds without limit. Other threads' arenas would still map what is larger than their heaps.
            mallopt(M_MMAP_MAX, 0)
            mallopt(M_TRIM_THRESHOLD, -1)
            mallopt(M_ARENA_MAX, 1)
        else:
            # glibc raises its thresholds as blocks of up to 32 MiB are freed. Start where a long-running program
            # ends up, so that a case takes the same time alone as after others.
            torch.empty(31 << 20, dtype=torch.uint8)

    def new_run(self) -> Run:
        command = shlex.join(["python", *sys.orig_argv[1:]])
        return Run(command, self._machine(), self.device, self.regime, self.threads, list(self.peers))

    def _machine(self) -> dict[str, str]:
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        machine = {
            "cpu": model[1] if model else platform.machine(),
            "cores": str(os.cpu_count()),
            "isa": str(torchext.build_info()["cpu_isa"]),
            "torch": str(torch.__version__),
        }
        if self.device == "cuda":
            machine["gpu"] = torch.cuda.get_device_name()
        return machine | {
            name: metadata.version(name) for name in ("numpy", "jax", "onnxruntime") if name in self.peers
        }


def mallopt(parameter: int, value: int) -> None:
    if not ctypes.CDLL(None).mallopt(parameter, value):
        raise OSError(f"mallopt({parameter}, {value}) was refused: this measurement needs glibc's allocator")


def positive_int(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"got {text}, expected 1 or more")
    return int(text)


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not a regular expression: {error}") from error


def _peers(text: str) -> list[str]:
    names = text.split(",")
    if not set(names) <= set(PEERS):
        raise argparse.ArgumentTypeError(f"got {text!r}, expected any of {','.join(PEERS)}, joined by commas")
    return names


def _device(text: str) -> str:
    if text == "cuda" and not torch.cuda.is_available():
        raise argparse.ArgumentTypeError(f"torch {torch.__version__} sees no CUDA device; use cpu")
    return text


def selection_parser(module: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"python -m {module}", description=description)
    parser.add_argument("-k", dest="pattern", type=_pattern, default="", help="only the cases that this regex finds")
    parser.add_argument("--device", type=_device, choices=("cpu", "cuda"), default="cpu")
    return parser


def timing_parser(module: str, description: str | None) -> argparse.ArgumentParser:
    parser = selection_parser(module, description)
    parser.add_argument(
        "--peers",
        type=_peers,
        default=PEERS,
        help=f"any of {','.join(PEERS)} (default: all; only the first two run on CUDA)",
    )
    parser.add_argument(
        "--regime",
        choices=("default", "no-faults"),
        default="default",
        help="no-faults stops glibc from mapping and trimming, so that fresh outputs cost no page faults",
    )
    parser.add_argument("--seconds", type=float, default=1.0, help="time for each case; three rounds always run")
    parser.add_argument("--check-only", action="store_true", help="run and compare everything once, and time nothing")
    parser.add_argument("--json", type=Path, metavar="FILE", help="save for benchmarks.report and benchmarks.plot")
    return parser
