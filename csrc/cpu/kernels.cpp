#include "cpu/kernels.h"

#include "cpu/runtime.h"

namespace torchext::cpu {

// clang-format off
namespace avx512 { void install(Kernels&); }
namespace avx2 { void install(Kernels&); }
namespace baseline { void install(Kernels&); }
// clang-format on

namespace {

const char* install(Kernels& table) {
#if defined(__x86_64__)
  if (widest_isa() == "avx512") return avx512::install(table), "avx512";
  if (widest_isa() == "avx2") return avx2::install(table), "avx2";
#endif
  baseline::install(table);
#if defined(__aarch64__)
  return "neon";
#else
  return "baseline";
#endif
}

}  // namespace

Kernels& kernels() {
  static Kernels table;
  [[maybe_unused]] static const char* isa = table.isa = install(table);
  return table;
}

}  // namespace torchext::cpu
