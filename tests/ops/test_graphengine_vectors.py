"""Layouts against the test data of Huawei's graphengine, read from the folder that TORCHEXT_VECTORS names."""

import json
import os
from pathlib import Path

import numpy as np
import oracles
import pytest
import torch
from oracles.layouts import PLAIN

import torchext

from .checks import assert_same_bits

FOLDER = os.environ.get("TORCHEXT_VECTORS")
pytestmark = pytest.mark.skipif(not FOLDER, reason="TORCHEXT_VECTORS does not name the folder of graphengine's vectors")


def check_vectors(transdata, subtests):
    cases = json.loads(Path(FOLDER, "graphengine_vectors.json").read_text())
    assert len(cases) == 162
    with np.load(Path(FOLDER, "graphengine_vectors.npz")) as arrays:
        for case in cases:
            x, expected = (torch.as_tensor(arrays[f"{case['id']}_{role}"]) for role in ("input", "expected"))
            shape = None if case["src"] in PLAIN else expected.shape
            with subtests.test(case["test"]):
                assert_same_bits(transdata(x, case["src"], case["dst"], shape=shape, groups=case["groups"]), expected)


def test_transdata_matches_byte_for_byte(path, subtests):
    check_vectors(torchext.transdata, subtests)


def test_the_oracle_matches_too(subtests):
    check_vectors(oracles.transdata, subtests)
