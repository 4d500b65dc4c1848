"""Turns what the libraries raise into messages that say which file or tensor was at fault."""

import contextlib
from collections.abc import Iterator

from safetensors import SafetensorError

USER_ERRORS = (OSError, ValueError, TypeError, IndexError, OverflowError, RuntimeError, MemoryError, SafetensorError)


def reason(error: BaseException) -> str:
    """The error's own words, without the number and the path that an `OSError` adds."""
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


@contextlib.contextmanager
def explained(what_failed: str) -> Iterator[None]:
    """Put `what_failed` before the message of an error raised inside."""
    try:
        yield
    except USER_ERRORS as error:
        raise ValueError(f"{what_failed}: {reason(error)}") from error
