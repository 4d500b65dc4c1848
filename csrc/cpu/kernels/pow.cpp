#include "core/functors/pow.h"

#include "cpu/kernels/install_loops.h"

void torchext::cpu::TX_ISA::install_pow(Kernels& table) { install_functors<PowFunctors>(table); }
