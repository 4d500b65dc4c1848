#pragma once

// All that the CUDA drivers need of torch, so that they also build without it.

#include <cstdint>
#include <memory>

namespace torchext::cuda {

void* current_stream();

// Raises if the last launch failed.
void check_launch();

// Device memory that may be released as soon as its last kernel is queued.
std::shared_ptr<char> allocate(int64_t bytes);

void clear(char* data, int64_t bytes);

}  // namespace torchext::cuda
