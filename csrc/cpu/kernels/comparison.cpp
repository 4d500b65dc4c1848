#include "core/functors/comparison.h"

#include "cpu/kernels/tile_loop.h"

void torchext::cpu::TX_ISA::install_comparison(Kernels& table) { install_functors<ComparisonFunctors>(table); }
