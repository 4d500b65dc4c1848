"""`torchext convert` on .npy and raw files."""

from pathlib import Path

import numpy as np
import pytest
import torch
from cli_runner import cli_fixture  # noqa: F401

from torchext import transdata

X = np.random.default_rng(0).normal(size=(2, 20, 3, 4)).astype(np.float32)
PACK = "--from NCHW --to NC1HWC0"
UNPACK = "--from NC1HWC0 --to NCHW"


def packed(array=X, dst="NC1HWC0", **options):
    return transdata(torch.from_numpy(array), "NCHW", dst, **options).numpy()


def assert_holds(path, expected):
    np.testing.assert_array_equal(np.load(path), expected, strict=True)


@pytest.mark.parametrize("array", [X, np.asfortranarray(X), X.astype(">f4"), np.asfortranarray(X.astype(">f4"))])
def test_npy_in_any_byte_and_axis_order(cli, array):
    np.save("x.npy", array)
    assert cli.ok(f"convert x.npy y.npy {PACK}") == "y.npy: NC1HWC0, float32, shape (2, 2, 3, 4, 16)\n"
    assert_holds("y.npy", packed())
    cli.ok(f"convert y.npy z.npy {UNPACK} --shape 2,20,3,4")
    assert_holds("z.npy", X)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_of_every_version(cli, version):
    with open("x.npy", "wb") as file:
        np.lib.format.write_array(file, X, version)
    cli.ok(f"convert x.npy y.npy {PACK}")
    assert_holds("y.npy", packed())


def test_raw_both_ways(cli):
    X.tofile("x.bin")
    cli.ok(f"convert x.bin y.bin {PACK} --shape 2,20,3,4 --dtype float32 --c0 8 --cast float16")
    assert Path("y.bin").read_bytes() == packed(c0=8, dtype=torch.float16).tobytes()
    cli.ok("convert y.bin z.npy --from NC1HWC0 --to NHWC --shape 2,3,4,20 --dtype float16 --c0 8")
    assert_holds("z.npy", X.astype(np.float16).transpose(0, 2, 3, 1))


def test_between_plain_formats_shape_is_the_inputs(cli):
    X.tofile("x.bin")
    cli.ok("convert x.bin y.npy --from NCHW --to HWCN --shape 2,20,3,4 --dtype float32")
    assert_holds("y.npy", X.transpose(2, 3, 1, 0))


def test_bfloat16_goes_through_raw_files(cli):
    np.save("x.npy", X)
    assert ".npy cannot hold bfloat16" in cli.refuses(f"convert x.npy y.npy {PACK} --cast bfloat16")
    cli.ok(f"convert x.npy y.bin {PACK} --cast bfloat16")
    cli.ok(f"convert y.bin z.npy {UNPACK} --shape 2,20,3,4 --dtype bfloat16 --cast float32")
    assert_holds("z.npy", torch.from_numpy(X).bfloat16().float().numpy())


@pytest.mark.parametrize("shape", ["2x20x3x4", "'(2, 20, 3, 4)'", "[2,20,3,4]"])
def test_names_in_any_case_and_shapes_as_people_write_them(cli, shape):
    X.tofile("X.BIN")
    cli.ok(f"convert X.BIN Y.Npy --from 0 --to 5hd --dtype torch.Float32 --shape {shape}")
    assert_holds("Y.Npy", packed())


def test_quantize_and_dequantize(cli):
    np.save("x.npy", X)
    cli.ok(f"convert x.npy q.npy {PACK} --cast int8 --scale 0.125 --zero-point -3")
    assert_holds("q.npy", packed(dtype=torch.int8, scale=0.125, zero_point=-3))
    cli.ok(f"convert q.npy z.npy {UNPACK} --shape 2,20,3,4 --scale 0.125 --zero-point -3")
    assert_holds("z.npy", np.round(X * 8) / 8)


@pytest.mark.parametrize("shape", ["()", "[]"])
def test_array_without_axes(cli, shape):
    np.save("x.npy", np.float32(3))
    cli.ok(f"convert x.npy y.bin {PACK}")
    cli.ok(f"convert y.bin z.npy {UNPACK} --shape {shape} --dtype float32")
    assert_holds("z.npy", np.array(3, np.float32))


def test_empty_array(cli):
    np.save("x.npy", X[:0])
    cli.ok(f"convert x.npy y.bin {PACK}")
    cli.ok(f"convert y.bin z.npy {UNPACK} --shape 0,20,3,4 --dtype float32")
    assert_holds("z.npy", X[:0])


@pytest.mark.parametrize(("option", "groups"), [("depthwise", 32), ("32", 32), ("1", 1)])
def test_one_input_channel_needs_groups_both_ways(cli, option, groups):
    weight = np.arange(288, dtype=np.float16).reshape(32, 1, 3, 3)
    np.save("w.npy", weight)
    pack, unpack = "convert w.npy z.npy --from NCHW --to FZ", "convert z.npy v.npy --from FZ --to HWCN --shape 3,3,1,32"
    for command in (pack, unpack):
        assert "--groups depthwise or --groups 1" in cli.refuses(command)
        cli.ok(f"{command} --groups {option}")
    assert_holds("z.npy", packed(weight, "FZ", groups=groups))
    assert_holds("v.npy", weight.transpose(2, 3, 1, 0))


def test_pickles_are_never_loaded(cli):
    np.save("objects.npy", np.array([{"a": 1}]))
    assert "allow_pickle=False" in cli.refuses(f"convert objects.npy y.npy {PACK}")


@pytest.mark.parametrize("length", [0, 5, 40, 1000])
def test_truncated_npy(cli, length):
    np.save("x.npy", X)
    Path("x.npy").write_bytes(Path("x.npy").read_bytes()[:length])
    assert "cannot read x.npy" in cli.refuses(f"convert x.npy y.npy {PACK}")


@pytest.mark.parametrize(("whole", "damaged"), [(b"}", b" "), (b"<f4", b",f4")])
def test_damaged_npy_header(cli, whole, damaged):
    np.save("x.npy", X)
    Path("x.npy").write_bytes(Path("x.npy").read_bytes().replace(whole, damaged, 1))
    assert "cannot read x.npy" in cli.refuses(f"convert x.npy y.npy {PACK}")


def test_a_second_array_in_a_npy_is_not_dropped(cli):
    with open("x.npy", "wb") as file:
        np.save(file, X)
        np.save(file, X)
    assert "more data follows" in cli.refuses(f"convert x.npy y.npy {PACK}")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (f"x.bin y.npy {PACK} --shape 2,20,3,5 --dtype float32", ["1920 bytes", "needs 2400"]),
        (f"x.bin y.npy {UNPACK} --shape 2,20,3,4 --dtype float32", ["1920 bytes", "needs 3072"]),
        (f"x.bin y.npy {PACK} --shape 2,20,3,4", ["--dtype"]),
        (f"p.npy y.npy {UNPACK}", ["needs --shape"]),
        (f"p.npy y.npy {UNPACK} --shape 2,40,3,4", ["2, 40, 3, 4", "2, 2, 3, 4, 16"]),
        (f"p.npy y.npy {UNPACK} --shape 2,20,3,4 --c0 8", ["8", "16"]),
        (f"x.npy y.npy {PACK} --shape 2,20,4,3", ["(2, 20, 4, 3)", "(2, 20, 3, 4)"]),
        (f"x.npy y.npy {PACK} --shape 2,twenty", ["--shape", "whole numbers"]),
        (f"x.npy y.npy {PACK} --dtype float16", ["float32", "--cast"]),
        (f"x.npy y.npy {PACK} --cast fp99", ["fp99", "bfloat16"]),
        (f"x.npy y.npy {PACK} --cast int8", ["scale"]),
        (f"x.npy y.npy {PACK} --zero-point 3", ["needs --scale"]),
        (f"x.npy y.npy {PACK} --c0 0", ["--c0"]),
        (f"x.npy y.npy {PACK} --match x", ["--match"]),
        ("x.npy y.npy --from NCHW --to FZ --groups depthwise", ["one input channel"]),
        ("x.npy y.npy --from NCHW --to FZ --groups 0", ["at least 1"]),
        ("x.npy y.npy --from NCHW --to NCWH", ["NCWH", "NC1HWC0", "FRACTAL_NZ"]),
        ("x.npy y.npy --from NZ --to FZ", ["both blocked"]),
        ("x.npy y.npy --from NCHW", ["--to"]),
        (f"x.npy y.pt {PACK}", ["y.pt", ".safetensors"]),
        (f"gone.npy y.npy {PACK}", ["gone.npy", "does not exist"]),
        (f"x.npy gone/y.npy {PACK}", ["gone", "does not exist"]),
    ],
)
def test_bad_input(cli, arguments, words):
    np.save("x.npy", X)
    np.save("p.npy", packed())
    X.tofile("x.bin")
    message = cli.refuses(f"convert {arguments}")
    assert [word for word in words if word not in message] == []
