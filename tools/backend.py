"""The build backend: setuptools, with the user's own torch in reach.

pip builds in isolation, where it would fetch another torch than the one that will load the library.
"""

import importlib.util
import site
import sys

from setuptools.build_meta import build_editable, build_sdist, build_wheel, prepare_metadata_for_build_wheel

__all__ = ["build_editable", "build_sdist", "build_wheel", "prepare_metadata_for_build_wheel"]

sys.path += [site.getusersitepackages(), *site.getsitepackages()]


def get_requires_for_build_wheel(config_settings: object = None) -> list[str]:
    return [] if importlib.util.find_spec("torch") else ["torch>=2.11"]


get_requires_for_build_sdist = get_requires_for_build_editable = get_requires_for_build_wheel
