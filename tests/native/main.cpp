// Usage: compare ISA ROUNDS. Also stands in for torch under both back ends.

#include <cstdio>

#include "cpu/kernels.h"
#include "cpu/runtime.h"
#include "cuda/runtime.h"
#include "harness.h"

namespace torchext {

std::string_view cpu::widest_isa() { return testing::isa; }

int cpu::thread_count() { return 2; }

// Uneven ranges, last first, as threads might take them.
void cpu::run_on_threads(int64_t tasks, const std::function<void(int64_t, int64_t)>& work) {
  for (int64_t last = tasks, first; last > 0; last = first) work(first = testing::below(last), last);
}

std::shared_ptr<char> cuda::allocate(int64_t bytes) {
  const auto array = std::make_shared<testing::Array>(testing::Shape{bytes}, Dtype::U8, true);
  return {array, array->data()};
}

void cuda::clear(char* data, int64_t bytes) { memset(data, 0, bytes); }

}  // namespace torchext

int main(int, char** arguments) {
  using namespace torchext::testing;
  isa = arguments[1];
#ifdef __x86_64__
  if ((isa == "avx512" && !__builtin_cpu_supports("avx512bw")) || (isa == "avx2" && !__builtin_cpu_supports("avx2"))) {
    return std::printf("%s: not on this machine\n", isa.c_str()) < 0;
  }
#endif
  const std::pair<const char*, void (*)()> checks[] = {{"map", check_map},
                                                       {"reorder", check_reorder},
                                                       {"one_hot", check_one_hot},
                                                       {"one_hot_sum", check_one_hot_sum},
                                                       {"index arithmetic", check_index_arithmetic}};
  int passed = 0, failed = 0;
  for (int seed = 0; seed < std::stoi(arguments[2]); ++seed) {
    const auto& [name, check] = checks[seed % 2 ? 0 : seed / 2 % std::size(checks)];
    engine.seed(seed);
    try {
      check();
      ++passed;
    } catch (const std::exception& error) {
      if (++failed <= 10) std::printf("%s, seed %d: %s\n", name, seed, error.what());
    }
  }
  std::printf("%s: %d passed, %d failed\n", torchext::cpu::kernels().isa, passed, failed);
  return failed > 0;
}
