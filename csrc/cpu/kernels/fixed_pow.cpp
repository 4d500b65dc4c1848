#include "core/functors/fixed_pow.h"

#include "cpu/kernels/install_loops.h"

void torchext::cpu::TX_ISA::install_fixed_pow(Kernels& table) { install_functors<FixedPowFunctors>(table); }
