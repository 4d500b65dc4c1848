"""Compiles torchext against the torch that is installed."""

import hashlib
import json
import os
import platform
import shutil
import sys
from pathlib import Path

from setuptools import Extension, setup

try:
    import torch
    from torch.utils import cpp_extension
except ImportError as error:
    raise SystemExit("torchext compiles against your torch: run `pip install torch` first.") from error

ROOT = Path(__file__).parent.resolve()
FLAGS = [
    "-std=c++20",
    "-O3",
    "-g0",
    "-fvisibility=hidden",
    "-ffp-contract=off",  # a fused multiply-add would change quantized codes
    "-fno-math-errno",
    "-fno-trapping-math",
    "-Wno-psabi",
]
# Without OpenMP, at::parallel_for is silently serial. Apple's compiler leaves the library to torch.
OPENMP = ["-Xpreprocessor", "-fopenmp"] if sys.platform == "darwin" else ["-fopenmp"]
STRICT = ["-Wall", "-Wextra", "-Werror"] if os.environ.get("TORCHEXT_WERROR") == "1" else []
# The baseline comes first, so that the linker prefers its copy of any inline function.
ISAS: dict[str, list[str]] = {"baseline": []}
if platform.machine() == "x86_64":
    ISAS["avx2"] = ["-mavx2", "-mfma", "-mf16c"]
    ISAS["avx512"] = [*ISAS["avx2"], "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mbmi2"]


def sources(*patterns: str) -> list[str]:
    return sorted(str(path.relative_to(ROOT)) for pattern in patterns for path in ROOT.glob(pattern) if path.is_file())


def source_hash() -> str:
    digest = hashlib.sha256()
    for name in sources("csrc/**/*", "torchext/**/*.py"):
        digest.update((ROOT / name).read_bytes())
    return digest.hexdigest()[:16]


class Build(cpp_extension.BuildExtension):
    """Builds the innermost loops once for each ISA, and records what the library was built against."""

    def run(self) -> None:
        compiler = os.environ.get("CXX", "c++").split()[0]
        if not shutil.which(compiler):
            raise SystemExit(
                f"torchext needs a C++20 compiler, and `{compiler}` was not found. Install one with "
                "`apt install g++`, `dnf install gcc-c++` or `xcode-select --install`, or set CXX."
            )
        os.environ.setdefault("MAX_JOBS", str(os.cpu_count()))
        super().run()
        record = {"torch": torch.__version__, "hash": source_hash()}
        Path(self.get_ext_fullpath("torchext._C")).with_name("_build.json").write_text(json.dumps(record))

    def build_extension(self, ext: Extension) -> None:
        # Ninja knows what is out of date; setuptools would look at the sources alone.
        self.force = True
        ext.extra_objects = [
            compiled
            for isa, flags in ISAS.items()
            for compiled in self.compiler.compile(
                sources("csrc/cpu/kernels/*.cpp"),
                output_dir=str(Path(self.build_temp, isa)),
                include_dirs=[str(ROOT / "csrc")],
                extra_postargs=[*FLAGS, *STRICT, *flags, f"-DTX_ISA={isa}"],
            )
        ]
        super().build_extension(ext)


def extension() -> Extension:
    module = cpp_extension.CppExtension(
        "torchext._C",
        sources("csrc/core/*.cpp", "csrc/cpu/*.cpp", "csrc/ops/*.cpp", "csrc/python/*.cpp"),
        extra_compile_args=[*FLAGS, *STRICT, *OPENMP],
    )
    # Warnings in torch's headers are not ours to mend.
    module.extra_compile_args += [f"-isystem{directory}" for directory in module.include_dirs]
    if STRICT:  # gcc still reports this one from c10::SmallVector, once that is inlined
        module.extra_compile_args += ["-Wno-maybe-uninitialized", "-Wno-unknown-warning-option"]
    module.include_dirs = [str(ROOT / "csrc")]
    return module


setup(
    ext_modules=[extension()],
    cmdclass={"build_ext": Build},
    install_requires=[
        f"torch=={'.'.join(torch.__version__.split('.')[:2])}.*",
        *(ROOT / "requirements.txt").read_text().split(),
    ],
)
