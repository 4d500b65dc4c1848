import contextlib
import os

import hypothesis
import pytest
import torch

from torchext.reference import ReferenceMode

pytest.register_assert_rewrite("ops.checks")

hypothesis.settings.register_profile(
    "ci", max_examples=100, derandomize=True, deadline=None, suppress_health_check=list(hypothesis.HealthCheck)
)
hypothesis.settings.register_profile("fuzz", hypothesis.settings.get_profile("ci"), max_examples=20_000)
hypothesis.settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "ci"))


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="the device that value and gradient tests run on")


@pytest.fixture(autouse=True)
def seed():
    """For the manual's examples and `gradgradcheck` too, so that no test's draws depend on the tests before it."""
    torch.manual_seed(0)


@pytest.fixture
def device(request):
    """The device under test, which is also where new tensors go."""
    device = torch.device(request.config.getoption("--device"))
    # A default device is a torch function mode, which would keep CPU tests off the eager entry point.
    with contextlib.nullcontext() if device.type == "cpu" else device:
        yield device


@pytest.fixture(params=[pytest.param("kernel", marks=pytest.mark.kernel), "reference"])
def path(request, device):
    """Runs a test on the kernels, and again on the ATen reference that serves devices without them."""
    with ReferenceMode() if request.param == "reference" else contextlib.nullcontext():
        yield request.param


@pytest.fixture
def set_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)
