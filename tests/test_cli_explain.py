"""`torchext explain`, `torchext info` and the entry point."""

import matplotlib.image
import numpy as np
import pytest
from cli_runner import cli_fixture  # noqa: F401
from probes import run_python

import torchext


def test_explain(cli):
    assert cli.ok("explain --shape 1,20,4,4 --to NC1HWC0 --index 0,17,2,3").splitlines() == [
        "plain shape    (1, 20, 4, 4) NCHW, float16",
        "storage shape  (1, 2, 4, 4, 16) NC1HWC0, C0 = 16",
        "strides        (512, 256, 64, 16, 1) elements",
        "bytes          1024 (1024 aligned to 32)",
        "padding        37.5% (192 of 512 elements)",
        "index          (0, 17, 2, 3) -> (0, 1, 2, 3, 1), element 433, byte 866",
    ]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--shape 13,40 --to nz --dtype int8", "(2, 1, 16, 32) FRACTAL_NZ, C0 = 32"),
        ("--shape 32,1,3,3 --to FZ --groups depthwise", "(18, 1, 16, 16) FRACTAL_Z, C0 = 16, 32 groups"),
        ("--shape 1,5,2,3,4 --to NDC1HWC0 --c0 4", "(1, 2, 2, 3, 4, 4) NDC1HWC0"),
        ("--shape 1,2,3,5 --from NHWC --to NCHW", "(1, 5, 2, 3) NCHW"),
        ("--shape 0,3,2,2 --to 5HD", "0.0% (0 of 0 elements)"),
    ],
)
def test_explain_other_layouts(cli, arguments, words):
    assert words in cli.ok(f"explain {arguments}")


def test_plot_shows_padding_and_the_index(cli):
    def pixels(path, colour):
        return np.all(np.round(matplotlib.image.imread(path)[..., :3] * 255) == colour, axis=-1).sum()

    cli.ok("explain --shape 1,3,2,2 --to 5HD --c0 8 --index 0,1,1,1 --plot padded.PNG")
    cli.ok("explain --shape 1,8,2,2 --to 5HD --c0 8 --plot full.png")
    grey, red = (221, 221, 221), (230, 0, 26)
    assert pixels("padded.PNG", grey) > 20 * pixels("full.png", grey)
    assert pixels("padded.PNG", red) > 0 == pixels("full.png", red)
    assert "--force" in cli.refuses("explain --shape 5 --to 5HD --plot full.png")
    cli.ok("explain --shape 5 --to 5HD --plot full.png --force")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--shape 1,20,4,4 --to 5HD --index 0,20,0,0", "does not fit shape (1, 20, 4, 4)"),
        ("--shape 1,-2,4,4 --to 5HD", "negative size"),
        ("--shape 1,20,4,4 --from NZ --to 5HD", "plain format"),
        ("--shape 8192,8192 --to NZ --plot big.png", "has 67108864"),
        ("--shape 2,2 --to NZ --plot picture.doc", "png"),
    ],
)
def test_bad_input(cli, arguments, words):
    assert words in cli.refuses(f"explain {arguments}")


def test_info(cli):
    printed = dict(line.split(maxsplit=1) for line in cli.ok("info").splitlines())
    assert printed == {key: str(value) for key, value in torchext.build_info().items()}


def test_no_arguments_print_the_commands(cli):
    assert {"info", "convert", "explain"} <= set(cli.ok("").split())


def test_python_m_exits_with_one_line():
    result = run_python("-m", "torchext", "convrt")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert "convrt" in result.stderr
