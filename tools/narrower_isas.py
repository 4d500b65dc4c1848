"""Prints the values of ATEN_CPU_CAPABILITY that lower this machine's ISA."""

import torch

print({"AVX512": "avx2 default", "AVX2": "default"}.get(torch.backends.cpu.get_cpu_capability(), ""))
