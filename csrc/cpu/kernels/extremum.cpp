#include "core/functors/extremum.h"

#include "cpu/kernels/install_loops.h"

void torchext::cpu::TX_ISA::install_extremum(Kernels& table) { install_functors<ExtremumFunctors>(table); }
