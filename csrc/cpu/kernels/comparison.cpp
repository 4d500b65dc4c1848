#include "core/functors/comparison.h"

#include "cpu/kernels/install_loops.h"

void torchext::cpu::TX_ISA::install_comparison(Kernels& table) { install_functors<ComparisonFunctors>(table); }
