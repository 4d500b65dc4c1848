#pragma once

// Every file in this folder is built once for each ISA, with TX_ISA naming it, and installs its loops in a table.

#include "cpu/kernels.h"

namespace torchext::cpu::TX_ISA {

void install_comparison(Kernels&);
void install_copy(Kernels&);
void install_difference(Kernels&);
void install_division(Kernels&);
void install_extremum(Kernels&);
void install_fixed_pow(Kernels&);
void install_labels(Kernels&);
void install_pow(Kernels&);
void install_selection(Kernels&);
void install_stages(Kernels&);

}  // namespace torchext::cpu::TX_ISA
