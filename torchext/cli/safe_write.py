"""Writing a file so that it appears whole or not at all."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from torchext.cli.errors import explained


def check_destination(path: Path, force: bool) -> None:
    """Refuse a destination that cannot or must not be written. Call it before long work too."""
    if not path.parent.is_dir():
        raise ValueError(f"cannot write {path}: the folder {path.parent} does not exist")
    if path.exists() and not path.is_file():
        raise ValueError(f"cannot write {path}: it is not a regular file")
    if os.path.lexists(path) and not force:
        raise ValueError(f"{path} exists; pass --force to overwrite it")


@contextlib.contextmanager
def replacing(path: Path, force: bool) -> Iterator[Path]:
    """Yield a temporary file to write, and rename it to `path` if all goes well."""
    # A folder, so that any temporary file of a library's own is removed too.
    with explained(f"cannot write {path}"), tempfile.TemporaryDirectory(prefix=".torchext-", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.touch()
        mode = (path if path.is_file() else draft).stat().st_mode
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.chmod(mode)  # safetensors makes its files private, whatever the umask.
        check_destination(path, force)
        draft.replace(path)
