#include "cpu/runtime.h"

#include <ATen/Parallel.h>
#include <ATen/Version.h>
#include <c10/util/Exception.h>
#include <torch/csrc/stable/c/shim.h>

namespace torchext::cpu {

std::string_view widest_isa() {
  const std::string capability = at::get_cpu_capability();
  return capability == "AVX512" ? "avx512" : capability == "AVX2" ? "avx2" : "";
}

int thread_count() { return at::get_num_threads(); }

void run_on_threads(int64_t tasks, const std::function<void(int64_t, int64_t)>& work) {
  // at::parallel_for is inline: it would need OpenMP flags, and under clang a second runtime beside torch's.
  using Work = std::function<void(int64_t, int64_t)>;
  const auto call = [](int64_t first, int64_t last, void* context) {
    (*static_cast<const Work*>(context))(first, last);
  };
  TORCH_CHECK(torch_parallel_for(0, tasks, 1, call, const_cast<Work*>(&work)) == AOTI_TORCH_SUCCESS,
              "torchext: a thread could not allocate its scratch memory");
}

}  // namespace torchext::cpu
