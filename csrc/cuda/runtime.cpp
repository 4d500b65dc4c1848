#include "cuda/runtime.h"

#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>

namespace torchext::cuda {

void* current_stream() { return c10::cuda::getCurrentCUDAStream().stream(); }

void check_launch() { C10_CUDA_KERNEL_LAUNCH_CHECK(); }

std::shared_ptr<char> allocate(int64_t bytes) {
  const auto owner = std::make_shared<c10::DataPtr>(c10::cuda::CUDACachingAllocator::get()->allocate(bytes));
  return {owner, static_cast<char*>(owner->get())};
}

void clear(char* data, int64_t bytes) {
  C10_CUDA_CHECK(cudaMemsetAsync(data, 0, bytes, c10::cuda::getCurrentCUDAStream()));
}

}  // namespace torchext::cuda
