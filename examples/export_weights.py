"""Pack a model's weights for an Ascend device, and check that they come back whole.

Convolutions go to float16 FRACTAL_Z and the classifier to float16 FRACTAL_NZ, through `torchext convert`. The packed
file records every plain shape, so unpacking needs no options.

    python examples/export_weights.py                     # timm/resnet18.a1_in1k, from the Hugging Face hub
    python examples/export_weights.py model.safetensors --groups '*.conv_dw.weight=depthwise'
"""

import argparse
import shlex
import sys
import tempfile
from pathlib import Path

import torch
from safetensors.torch import load_file

import torchext.cli

# The rank of the weights, their plain format and the layout that the device wants.
LAYOUTS = [(4, "NCHW", "FRACTAL_Z"), (2, "ND", "FRACTAL_NZ")]


def find_checkpoint(model: str) -> Path:
    """A local file as it is; any other name is a model on the hub."""
    if model.lower().endswith(".safetensors"):
        if not Path(model).is_file():
            sys.exit(f"{model} does not exist")
        return Path(model)
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(model, "model.safetensors"))


def convert(source: Path, target: Path, *options: str) -> Path:
    """Run `torchext convert`, and stop if it fails."""
    print("$ torchext convert", shlex.join([source.name, target.name, *options]), flush=True)
    if status := torchext.cli.main(["convert", str(source), str(target), *options]):
        sys.exit(status)
    return target


def same_bits(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Equality that holds for NaN and tells the zeros apart."""
    return a.shape == b.shape and torch.equal(a.reshape(-1).view(torch.uint8), b.reshape(-1).view(torch.uint8))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", nargs="?", default="timm/resnet18.a1_in1k", help="a .safetensors file or a hub name")
    parser.add_argument("--output", type=Path, default=Path("outputs/packed.safetensors"), help="default: %(default)s")
    parser.add_argument("--groups", action="append", default=[], metavar="GLOB=N|depthwise", help="grouped filters")
    parser.add_argument("--force", action="store_true", help="overwrite the output if it exists")
    args = parser.parse_args()
    if args.output.exists() and not args.force:
        sys.exit(f"{args.output} exists; pass --force to overwrite it")

    source = find_checkpoint(args.model)
    original = load_file(source)
    layouts = [row for row in LAYOUTS if any(tensor.dim() == row[0] for tensor in original.values())]
    ranks = [rank for rank, _, _ in layouts]
    if not layouts:
        sys.exit(f"{source} has no convolution or linear weights")

    args.output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=args.output.parent) as folder:
        packed = source
        for rank, plain, blocked in layouts:
            groups = [f"--groups={rule}" for rule in args.groups] if rank == 4 else []
            target = Path(folder, f"to_{blocked}.safetensors")
            packed = convert(packed, target, "--from", plain, "--to", blocked, "--cast", "float16", *groups)
        unpacked = packed
        for _, plain, blocked in layouts:
            unpacked = convert(unpacked, Path(folder, f"from_{blocked}.safetensors"), "--from", blocked, "--to", plain)

        restored = load_file(unpacked)
        for name, tensor in original.items():
            if not same_bits(restored[name], tensor.half() if tensor.dim() in ranks else tensor):
                sys.exit(f"{name} did not come back whole")
        packed.replace(args.output)

    count = sum(tensor.dim() in ranks for tensor in original.values())
    print(f"All {len(original)} tensors came back whole: {count} packed as float16, the rest unchanged.")
    print(f"Wrote {args.output}: {args.output.stat().st_size / 1e6:.1f} MB, from {source.stat().st_size / 1e6:.1f} MB.")


if __name__ == "__main__":
    main()
