#include "core/functors/division.h"

#include "cpu/kernels/install_loops.h"

void torchext::cpu::TX_ISA::install_division(Kernels& table) { install_functors<DivisionFunctors>(table); }
