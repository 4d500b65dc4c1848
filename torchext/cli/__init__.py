"""The `torchext` command line."""

import signal
import sys
from collections.abc import Sequence

import typer

from torchext.cli.commands import app
from torchext.cli.errors import USER_ERRORS, reason

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. A failure is one line on standard error."""
    arguments = sys.argv[1:] if argv is None else argv
    # Being terminated unwinds as Ctrl-C does, so that temporary files are removed.
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        status = app(arguments or ["--help"], prog_name="torchext", standalone_mode=False)
    except typer.TyperException as error:
        return _fail(error.format_message(), error.exit_code)
    except USER_ERRORS as error:
        return _fail(reason(error), 1)
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
    return _fail("interrupted", status) if status == _INTERRUPTED else 0


def _fail(message: str, status: int) -> int:
    print("torchext: error:", *message.split(), file=sys.stderr)
    return status
