"""The other libraries. Each turns a problem into a contender, or into None where it has no way to do the work."""

from importlib import import_module

from ..timing import Contender
from .pytorch import COMPILE, Problem, eager, inductor

__all__ = ["COMPILE", "contender"]

_TORCH_PEERS = {"eager": eager, "inductor": inductor}


def contender(name: str, problem: Problem) -> Contender | None:
    if name in _TORCH_PEERS:
        return _TORCH_PEERS[name](problem)
    if problem.work.leaves:  # the others run forward cases only
        return None
    # Imported on demand, so that only the chosen peers need to be installed.
    return import_module(f".with_{name}", __name__).contender(problem)
