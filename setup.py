"""Compiles torchext against the torch that is installed."""

import hashlib
import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Extension, setup

try:
    import torch
    from torch.utils import cpp_extension
except ImportError as error:
    raise SystemExit("torchext compiles against your torch: run `pip install torch` first.") from error

ROOT = Path(__file__).parent.resolve()
SANITIZE = os.environ.get("SANITIZE", "").split()
STRICT = ["-Wall", "-Wextra", "-Werror"] if os.environ.get("TORCHEXT_WERROR") == "1" else []
# The baseline comes first, so that the linker prefers its copy of any inline function.
ISAS = ["baseline", "avx2", "avx512"] if platform.machine() == "x86_64" else ["baseline"]


def flags_for(name: str) -> list[str]:
    """They forbid fused multiply-adds that the source does not ask for, which would change quantized codes."""
    return (ROOT / "csrc/flags" / name).read_text().split()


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
        if sys.platform == "darwin":  # A universal Python would build for two processors, and torch is for one.
            os.environ.setdefault("ARCHFLAGS", f"-arch {platform.machine()}")
        super().run()
        record = {"torch": torch.__version__, "hash": source_hash()}
        Path(self.get_ext_fullpath("torchext._C")).with_name("_build.json").write_text(json.dumps(record))

    def build_extension(self, ext: Extension) -> None:
        # Ninja knows what is out of date; setuptools would look at the sources alone.
        self.force = True
        ext.extra_objects = [
            compiled
            for isa in ISAS
            for compiled in self.compiler.compile(
                sources("csrc/cpu/kernels/*.cpp"),
                output_dir=str(Path(self.build_temp, isa)),
                include_dirs=[str(ROOT / "csrc")],
                extra_postargs=[*flags_for("common"), *STRICT, *SANITIZE, *flags_for(isa), f"-DTX_ISA={isa}"],
            )
        ]
        super().build_extension(ext)


def builds_cuda() -> bool:
    if os.environ.get("TORCHEXT_CUDA") != "1":
        obstacle = "the CUDA kernels have not run on a GPU yet, and TORCHEXT_CUDA=1 opts in"
    elif not torch.version.cuda:
        obstacle = f"torch {torch.__version__} has no CUDA"
    elif not cpp_extension.CUDA_HOME:
        obstacle = "nvcc was not found; set CUDA_HOME"
    elif f"release {torch.version.cuda.split('.')[0]}." not in subprocess.getoutput(
        f"'{cpp_extension.CUDA_HOME}/bin/nvcc' --version"
    ):
        obstacle = f"the nvcc in {cpp_extension.CUDA_HOME} does not match torch's CUDA {torch.version.cuda}"
    else:
        return True
    print(f"torchext: building for the CPU, so CUDA tensors take the ATen reference: {obstacle}.", file=sys.stderr)
    return False


def extension() -> Extension:
    files = sources("csrc/core/*.cpp", "csrc/cpu/*.cpp", "csrc/ops/*.cpp", "csrc/python/*.cpp")
    flags = [*flags_for("common"), *STRICT, *SANITIZE]
    if builds_cuda():
        files += sources("csrc/cuda/*.cpp", "csrc/cuda/**/*.cu")
        module = cpp_extension.CUDAExtension("torchext._C", files, define_macros=[("TX_WITH_CUDA", None)])
    else:
        module = cpp_extension.CppExtension("torchext._C", files)
    # Warnings in torch's headers are not ours to mend.
    flags += [f"-isystem{directory}" for directory in module.include_dirs]
    if STRICT:  # gcc still reports this one from c10::SmallVector, once that is inlined
        flags += ["-Wno-maybe-uninitialized", "-Wno-unknown-warning-option"]
    module.extra_compile_args = {"cxx": flags, "nvcc": flags_for("nvcc")}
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
