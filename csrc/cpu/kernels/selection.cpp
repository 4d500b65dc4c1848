#include "core/functors/selection.h"

#include "cpu/kernels/install_loops.h"

void torchext::cpu::TX_ISA::install_selection(Kernels& table) { install_functors<SelectionFunctors>(table); }
