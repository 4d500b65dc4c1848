#include "core/functors/difference.h"

#include "cpu/kernels/install_loops.h"

void torchext::cpu::TX_ISA::install_difference(Kernels& table) { install_functors<DifferenceFunctors>(table); }
