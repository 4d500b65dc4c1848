#include "cpu/runtime.h"

#include <ATen/Parallel.h>
#include <ATen/Version.h>

namespace torchext::cpu {

std::string_view widest_isa() {
  const std::string capability = at::get_cpu_capability();
  return capability == "AVX512" ? "avx512" : capability == "AVX2" ? "avx2" : "";
}

void run_on_threads(int64_t tasks, const std::function<void(int64_t, int64_t)>& work) {
  at::parallel_for(0, tasks, 1, work);
}

}  // namespace torchext::cpu
