"""TensorDesc describes exactly what transdata makes."""

import copy
import dataclasses
import pickle

import numpy as np
import pytest
import torch

from torchext import Format, TensorDesc, transdata

CASES = [
    ((2, 5, 2, 3), "NC1HWC0", {"c0": 4}),
    ((2, 3, 2, 17), "NC1HWC0", {"origin": "NHWC"}),
    ((5, 3), "NC1HWC0", {}),
    ((1, 5, 2, 2), "NC1HWC0_C04", {}),
    ((1, 5, 2, 2, 2), "NDC1HWC0", {"origin": "NCDHW"}),
    ((32, 1, 3, 3), "FRACTAL_Z", {"groups": 32}),
    ((2, 1, 2, 3, 6), "FRACTAL_Z_3D", {"origin": "DHWCN", "groups": 2}),
    ((17, 3, 2, 3), "FRACTAL_Z_C04", {}),
    ((2, 13, 20), "FRACTAL_NZ", {"origin": "ND"}),
    ((5, 9), "FRACTAL_ZZ", {"origin": "ND", "c0": 4}),
    ((2, 2, 17, 2), "C1HWNCoC0", {"origin": "HWCN"}),
    ((2, 3, 4, 5), "HWCN", {}),
    ((2, 3), "ND", {"origin": "ND"}),
]


@pytest.mark.parametrize(("shape", "format", "options"), CASES)
def test_agrees_with_transdata(shape, format, options):
    desc = TensorDesc(shape, torch.int16, format, **options)
    plain = torch.arange(1, np.prod(shape) + 1, dtype=torch.int16).reshape(shape)
    storage = transdata(plain, desc.origin, format, c0=options.get("c0"), groups=desc.groups)
    assert (desc.storage_shape, desc.strides, desc.nbytes) == (storage.shape, storage.stride(), storage.nbytes)
    assert desc.real_ndim == len(shape)
    assert torch.equal(storage.flatten()[[desc.offset(index) for index in np.ndindex(shape)]], plain.flatten())


@pytest.mark.parametrize(
    ("dtype", "format", "c0"),
    [(torch.int8, "5HD", 32), (torch.float32, "FZ", 16), (torch.int8, "NC1HWC0_C04", 4), (torch.int8, "NHWC", None)],
)
def test_default_c0(dtype, format, c0):
    assert TensorDesc((1, 3, 2, 2), dtype, format).c0 == c0


@pytest.mark.parametrize(("count", "aligned"), [(0, 0), (1, 32), (16, 32), (17, 64)])
def test_aligned_nbytes(count, aligned):
    assert TensorDesc((count,), torch.float16, "ND", origin="ND").aligned_nbytes == aligned


def test_sizes_beyond_32_bits():
    desc = TensorDesc((2**20, 2**20), torch.float32, "NZ", origin="ND")
    assert desc.nbytes == 2**42
    assert desc.offset((-1, -1)) == 2**40 - 1


def test_is_a_frozen_value():
    desc = TensorDesc([1, 20, 4, 4], torch.float16, "5hd")
    same = TensorDesc(torch.Size([1, 20, 4, 4]), torch.float16, Format.NC1HWC0, origin=0, c0=16)
    assert len({desc, same, copy.deepcopy(desc), pickle.loads(pickle.dumps(desc))}) == 1
    assert dataclasses.replace(desc, c0=8).storage_shape == (1, 3, 4, 4, 8)
    with pytest.raises(dataclasses.FrozenInstanceError):
        desc.c0 = 8


def test_repr_is_the_call_that_makes_it():
    desc = TensorDesc((32, 1, 3, 3), torch.float16, "FZ", groups=32)
    assert repr(desc) == "TensorDesc((32, 1, 3, 3), torch.float16, 'FRACTAL_Z', origin='NCHW', c0=16, groups=32)"


def test_compiles_with_dynamic_shapes():
    def zeros_for(x):
        return x.new_zeros(TensorDesc(x.shape, x.dtype, "NC1HWC0").storage_shape)

    compiled = torch.compile(zeros_for, fullgraph=True, dynamic=True, backend="aot_eager")
    assert compiled(torch.ones(2, 20, 3, 4)).shape == (2, 2, 3, 4, 16)
    assert compiled(torch.ones(3, 40, 5, 6)).shape == (3, 3, 5, 6, 16)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"format": "NCWH"}, ValueError, "FRACTAL_NZ"),
        ({"origin": "NZ"}, ValueError, "origin must be a plain format"),
        ({"dtype": "float16"}, TypeError, "torch.dtype"),
        ({"shape": (1, -3, 2, 2)}, ValueError, "negative size"),
        ({"format": "NHWC", "c0": 16}, ValueError, "c0 belongs to blocked formats"),
        ({"shape": (1, 2, 3, 4, 5)}, (ValueError, RuntimeError), "rank|axes"),
        ({"c0": 0}, (ValueError, RuntimeError), "c0"),
        ({"groups": 3}, (ValueError, RuntimeError), "groups"),
    ],
)
def test_bad_input(changes, error, message):
    with pytest.raises(error, match=message):
        TensorDesc(**{"shape": (4, 3, 2, 2), "dtype": torch.float16, "format": "FZ", **changes})


@pytest.mark.parametrize("index", [(0, 20, 0, 0), (0, -21, 0, 0), (0, 0, 0)])
def test_offset_refuses_an_index_outside_the_plain_shape(index):
    with pytest.raises(IndexError, match=r"does not fit shape \(1, 20, 4, 4\)"):
        TensorDesc((1, 20, 4, 4), torch.float16, "NC1HWC0").offset(index)
