"""Fixtures that run the command line as a user does, in an empty folder."""

import shlex
from pathlib import Path

import pytest

from torchext.cli import main


class CommandLine:
    def __init__(self, capsys):
        self.capsys = capsys

    def ok(self, command):
        """Run a command that must succeed quietly, and return what it printed."""
        status = main(shlex.split(command))
        out, err = self.capsys.readouterr()
        assert (status, err) == (0, "")
        return out

    def refuses(self, command):
        """Run a command that must fail with one line and change no file, and return that line."""
        before = folder_contents()
        status = main(shlex.split(command))
        out, err = self.capsys.readouterr()
        assert status != 0
        assert out == ""
        assert err.startswith("torchext: error: ")
        assert err.count("\n") == 1
        assert folder_contents() == before
        return err


def folder_contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.fixture(name="cli")
def cli_fixture(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return CommandLine(capsys)
