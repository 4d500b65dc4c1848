#include "cpu/kernels/install.h"

#include "cpu/simd/vector.h"

namespace torchext::cpu::TX_ISA {

void install(Kernels& table) {
  table.vector_bytes = kVectorBytes;
  install_comparison(table);
  install_copy(table);
  install_difference(table);
  install_division(table);
  install_extremum(table);
  install_fixed_pow(table);
  install_labels(table);
  install_pow(table);
  install_selection(table);
  install_stages(table);
}

}  // namespace torchext::cpu::TX_ISA
