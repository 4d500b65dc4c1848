#pragma once

// Note [Phases]
// A kernel is a struct of its arguments, with a `Shared` type and `run<kPhase>(block, thread, shared)` for each
// stretch between two barriers. Threads speak only through `shared`, so an ordinary compiler builds the same source
// into loops over every block, phase and thread: that is how the kernels are tested without a GPU.

#include <cassert>
#include <stdexcept>
#include <utility>

#include "core/portable.h"
#include "cuda/runtime.h"

#ifdef __CUDACC__
#define TX_OUTLINE inline __host__ __device__ __noinline__
#else
#define TX_OUTLINE inline __attribute__((noinline))
#endif

namespace torchext::cuda {

constexpr int kThreads = 256;

struct SinglePhase {
  static constexpr int kPhases = 1;
  struct Shared {};
};

// The smallest power of two that is at least `count`, up to `most`.
inline int power_of_two_for(int64_t count, int most) {
  int result = 1;
  while (result < count && result < most) result *= 2;
  return result;
}

TX_INLINE void fail(const char* message) {
#ifdef __CUDA_ARCH__
  __assert_fail(message, "torchext", 0, "");
#else
  throw std::runtime_error(message);
#endif
}

#ifdef __CUDACC__

template <class Kernel, int kPhase>
__device__ __forceinline__ void run_from(const Kernel& kernel, int64_t block, typename Kernel::Shared& shared) {
  kernel.template run<kPhase>(block, threadIdx.x, shared);
  if constexpr (kPhase + 1 < Kernel::kPhases) {
    __syncthreads();
    run_from<Kernel, kPhase + 1>(kernel, block, shared);
  }
}

template <class Kernel>
__global__ void __launch_bounds__(kThreads) run_kernel(const __grid_constant__ Kernel kernel, int64_t first_block) {
  __shared__ typename Kernel::Shared shared;
  run_from<Kernel, 0>(kernel, first_block + blockIdx.x, shared);
}

template <class Kernel>
void launch(const Kernel& kernel, int64_t blocks) {
  constexpr int64_t kLargestGrid = INT32_MAX;
  for (int64_t first = 0; first < blocks; first += kLargestGrid) {
    run_kernel<<<lesser(blocks - first, kLargestGrid), kThreads, 0, static_cast<cudaStream_t>(current_stream())>>>(
        kernel, first);
    check_launch();
  }
}

#else

// Threads run last to first in odd blocks, so that a race within a phase changes the result.
template <class Kernel>
void launch(const Kernel& kernel, int64_t blocks) {
  for (int64_t block = 0; block < blocks; ++block) {
    typename Kernel::Shared shared;
    const auto run_phase = [&]<int kPhase>() {
      for (int i = 0; i < kThreads; ++i) kernel.template run<kPhase>(block, block % 2 ? kThreads - 1 - i : i, shared);
    };
    [&]<int... kPhase>(std::integer_sequence<int, kPhase...>) {
      (run_phase.template operator()<kPhase>(), ...);
    }(std::make_integer_sequence<int, Kernel::kPhases>());
  }
}

#endif

}  // namespace torchext::cuda
