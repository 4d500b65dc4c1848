"""`torchext convert` on .safetensors files, their record, and the example built on it."""

import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from cli_runner import cli_fixture  # noqa: F401
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from torchext import transdata

EXAMPLE = Path(__file__).parents[1] / "examples" / "export_weights.py"
METADATA = {"format": "pt", "note": "[bold]kept[/bold] \N{SNOWMAN}"}
TO_FZ = "--from NCHW --to FZ"
FROM_FZ = "--from FZ --to NCHW"


def weights(**shapes):
    generator = torch.Generator().manual_seed(0)
    return {name.replace("_", "."): torch.randn(shape, generator=generator) for name, shape in shapes.items()}


MODEL = weights(conv_weight=(20, 3, 3, 3), conv_bias=(20,), fc_weight=(13, 40))
MODEL |= {"steps": torch.tensor(7), "up.weight": torch.ones(2, 20, 1, 1, dtype=torch.bfloat16)}
GROUPED = weights(stem_weight=(8, 1, 3, 3), dw_weight=(32, 1, 3, 3), quad_weight=(8, 2, 3, 3), pw_weight=(4, 32, 1, 1))


@pytest.fixture(autouse=True)
def checkpoints(cli):
    save_file(MODEL, "model.safetensors", METADATA)
    save_file(GROUPED, "grouped.safetensors")


def metadata(path):
    with safe_open(path, "pt") as file:
        return file.metadata()


def record(path):
    return json.loads(metadata(path)["torchext.layouts"])


def assert_holds(path, expected):
    torch.testing.assert_close(load_file(path), expected, rtol=0, atol=0)


@pytest.mark.parametrize("order", [1, -1])
def test_two_layouts_in_one_file_and_back(cli, order):
    # NZ storage has rank 4, as a filter has: only the record keeps it from being packed again.
    (plain1, blocked1), (plain2, blocked2) = [("NCHW", "FZ"), ("ND", "NZ")][::order]
    cli.ok(f"convert model.safetensors a.safetensors --from {plain1} --to {blocked1}")
    cli.ok(f"convert a.safetensors b.SafeTensors --from {plain2} --to {blocked2}")
    packed = {name: transdata(MODEL[name], "NCHW", "FZ") for name in ("conv.weight", "up.weight")}
    assert_holds("b.SafeTensors", MODEL | packed | {"fc.weight": transdata(MODEL["fc.weight"], "ND", "NZ")})
    assert metadata("b.SafeTensors").items() > METADATA.items()
    cli.ok(f"convert b.SafeTensors c.safetensors --from {blocked1} --to {plain1}")
    cli.ok(f"convert c.safetensors d.safetensors --from {blocked2} --to {plain2}")
    assert_holds("d.safetensors", MODEL)
    assert metadata("d.safetensors") == METADATA


def test_writes_a_version_1_record(cli):
    printed = cli.ok("convert model.safetensors a.safetensors --from ND --to NZ --cast int8 --scale 0.5")
    assert printed == "a.safetensors: 1 converted to FRACTAL_NZ, 4 copied\n"
    entry = {"format": "FRACTAL_NZ", "origin": "ND", "shape": [13, 40], "c0": 32, "groups": 1}
    assert record("a.safetensors") == {"version": 1, "tensors": {"fc.weight": entry}}


def test_opens_a_version_1_record(cli):
    version_1 = """{"version": 1, "tensors": {
        "w": {"format": "FRACTAL_Z", "origin": "NCHW", "shape": [2, 1, 1, 1], "c0": 4, "groups": 2}}}"""
    storage = torch.zeros(1, 1, 16, 4)
    storage[0, 0, 0, 0], storage[0, 0, 1, 1] = 5, 7
    save_file({"w": storage}, "old.safetensors", {"torchext.layouts": version_1})
    cli.ok(f"convert old.safetensors new.safetensors {FROM_FZ}")
    assert_holds("new.safetensors", {"w": torch.tensor([5.0, 7.0]).reshape(2, 1, 1, 1)})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"version": 2, "tensors": {}}', "version 2, and this torchext reads version 1"),
        ('{"version": 1', "record is unreadable"),
        ("[]", "'version' must be"),
        ('{"version": 1, "tensors": {"w": {"format": "NZ"}}}', "tensor 'w': 'origin' must be"),
    ],
)
def test_unreadable_record(cli, text, words):
    save_file(MODEL, "odd.safetensors", {"torchext.layouts": text})
    assert words in cli.refuses(f"convert odd.safetensors a.safetensors {TO_FZ}")


@pytest.mark.parametrize("match", ["", "--match *.weight"])
def test_nothing_is_packed_twice(cli, match):
    cli.ok(f"convert model.safetensors a.safetensors {TO_FZ} {match}")
    assert "0 converted" in cli.ok(f"convert a.safetensors b.safetensors {TO_FZ} {match}")
    assert_holds("b.safetensors", load_file("a.safetensors"))
    assert record("b.safetensors") == record("a.safetensors")


def test_match_selects_any_rank_in_any_case(cli):
    cli.ok("convert model.safetensors a.safetensors --from NCHW --to 5HD --match CONV.* --match up.weight")
    assert set(record("a.safetensors")["tensors"]) == {"conv.weight", "conv.bias", "up.weight"}
    cli.ok("convert a.safetensors b.safetensors --from 5HD --to NCHW --match *.bias")
    assert set(record("b.safetensors")["tensors"]) == {"conv.weight", "up.weight"}
    assert torch.equal(load_file("b.safetensors")["conv.bias"], MODEL["conv.bias"])


def test_unpacks_to_another_plain_format(cli):
    cli.ok(f"convert model.safetensors a.safetensors {TO_FZ}")
    cli.ok("convert a.safetensors b.safetensors --from FZ --to HWCN")
    cli.ok("convert model.safetensors c.safetensors --from NCHW --to HWCN")
    expected = {name: x.permute(2, 3, 1, 0) if x.dim() == 4 else x for name, x in MODEL.items()}
    assert_holds("b.safetensors", expected)
    assert_holds("c.safetensors", expected)


def test_groups(cli):
    assert "--groups 'dw.weight=depthwise'" in cli.refuses(f"convert grouped.safetensors a.safetensors {TO_FZ}")
    cli.ok(f"convert grouped.safetensors a.safetensors {TO_FZ} --groups *=depthwise --groups stem*=1 --groups quad*=4")
    counts = {"stem.weight": 1, "dw.weight": 32, "quad.weight": 4, "pw.weight": 1}
    assert_holds(
        "a.safetensors", {name: transdata(GROUPED[name], "NCHW", "FZ", groups=n) for name, n in counts.items()}
    )
    cli.ok(f"convert a.safetensors b.safetensors {FROM_FZ}")
    assert_holds("b.safetensors", GROUPED)


def test_between_checkpoints_and_array_files(cli):
    cli.ok(f"convert model.safetensors w.npy {TO_FZ} --match conv.weight")
    assert np.array_equal(np.load("w.npy"), transdata(MODEL["conv.weight"], "NCHW", "FZ").numpy())
    np.save("fc.npy", MODEL["fc.weight"].numpy())
    cli.ok("convert fc.npy a.safetensors --from ND --to ZZ")
    cli.ok("convert a.safetensors b.safetensors --from ZZ --to ND")
    assert_holds("b.safetensors", {"fc": MODEL["fc.weight"]})


def test_unpacks_a_tensor_that_another_tool_packed(cli):
    save_file(MODEL | {"fc.weight": transdata(MODEL["fc.weight"], "ND", "NZ")}, "a.safetensors")
    assert "--match and --shape" in cli.refuses("convert a.safetensors b.safetensors --from NZ --to ND")
    cli.ok("convert a.safetensors b.safetensors --from NZ --to ND --match fc.weight --shape 13,40")
    assert_holds("b.safetensors", MODEL)


def test_what_safetensors_cannot_hold(cli):
    np.save("wide.npy", np.full((2, 2), 1j))
    assert "--cast complex64" in cli.refuses("convert wide.npy a.safetensors --from ND --to ND")
    cli.ok("convert wide.npy a.safetensors --from ND --to ND --cast complex64")
    assert_holds("a.safetensors", {"wide": torch.full((2, 2), 1j)})
    np.save("__metadata__.npy", np.ones((2, 2)))
    assert "reserves the name" in cli.refuses("convert __metadata__.npy b.safetensors --from ND --to NZ")


def test_elements_narrower_than_a_byte(cli):
    save_file(MODEL | {"codes": torch.zeros(4, dtype=torch.uint8).view(torch.float4_e2m1fn_x2)}, "f4.safetensors")
    assert "tensor 'codes': it holds F4" in cli.refuses(f"convert f4.safetensors a.safetensors {TO_FZ}")
    cli.ok(f"convert f4.safetensors w.bin {TO_FZ} --match conv.weight")
    assert Path("w.bin").read_bytes() == transdata(MODEL["conv.weight"], "NCHW", "FZ").numpy().tobytes()


def test_unaligned_empty_and_0_dim_tensors(cli):
    # Other writers neither pad the header nor put the widest elements first.
    tensors = {"flag": torch.tensor(True), "none": torch.empty(0, 3), "w": MODEL["conv.weight"]}
    entries, data = {}, b""
    for (name, tensor), dtype in zip(tensors.items(), ["BOOL", "F32", "F32"], strict=True):
        start, data = len(data), data + tensor.numpy().tobytes()
        entries[name] = {"dtype": dtype, "shape": tensor.shape, "data_offsets": [start, len(data)]}
    header = json.dumps(entries).encode().ljust(402)
    Path("odd.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + data)
    cli.ok(f"convert odd.safetensors a.safetensors {TO_FZ}")
    assert_holds("a.safetensors", tensors | {"w": transdata(tensors["w"], "NCHW", "FZ")})


@pytest.mark.parametrize("length", [0, 20, -1])
def test_truncated_checkpoint(cli, length):
    Path("cut.safetensors").write_bytes(Path("model.safetensors").read_bytes()[:length])
    assert "cannot read cut.safetensors" in cli.refuses(f"convert cut.safetensors a.safetensors {TO_FZ}")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (f"model.safetensors b.safetensors {TO_FZ} --groups 2", "needs a glob"),
        (f"model.safetensors b.safetensors {TO_FZ} --groups cnov*=2", "'cnov*=2' applies to no converted tensor"),
        (f"model.safetensors b.safetensors {TO_FZ} --groups conv*=3", "tensor 'conv.weight'"),
        (f"model.safetensors b.safetensors {TO_FZ} --match cnov*", "'cnov*' matches no tensor"),
        (f"grouped.safetensors b.safetensors {TO_FZ} --groups stem*=1 --groups *=depthwise", "'stem*=1' applies to no"),
        ("model.safetensors b.safetensors --from NCDHW --to FRACTAL_Z_3D", "no unpacked tensor of rank 5"),
        (f"model.safetensors b.npy {TO_FZ}", "2 are selected"),
        ("a.safetensors b.safetensors --from NZ --to ND", "recorded: FRACTAL_Z"),
        (f"a.safetensors b.safetensors {FROM_FZ} --c0 8", "--c0 is 8, but the file records 16"),
        (f"a.safetensors b.safetensors {FROM_FZ} --groups *=2", "--groups is 2, but the file records 1"),
    ],
)
def test_bad_input(cli, arguments, words):
    cli.ok(f"convert model.safetensors a.safetensors {TO_FZ}")
    assert words in cli.refuses(f"convert {arguments}")


def test_export_weights_example(monkeypatch, capsys):
    save_file(MODEL | GROUPED, "both.safetensors")
    monkeypatch.setattr(sys, "argv", ["export_weights.py", "both.safetensors", "--groups", "*=depthwise"])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    assert "All 9 tensors came back whole: 7 packed" in capsys.readouterr().out
    packed = load_file("outputs/packed.safetensors")
    assert torch.equal(packed["dw.weight"], transdata(GROUPED["dw.weight"].half(), "NCHW", "FZ", groups=32))
    assert torch.equal(packed["fc.weight"], transdata(MODEL["fc.weight"].half(), "ND", "NZ"))
