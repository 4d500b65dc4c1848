#pragma once

#include "core/labels.h"

namespace torchext::cpu {

constexpr int64_t kLabelRun = 1024;

// Writes the labels of up to kLabelRun indices as integers of `size` bytes, and returns whether one was off.
bool resolve_run(const Labels& labels, int64_t first, int64_t count, int size, void* to);

}  // namespace torchext::cpu
