#pragma once

// The CUDA back end: the drivers of cpu/drivers.h, which queue their work on the current stream. A refused label is a
// device-side assertion, so none returns a position.

#include <optional>

#include "core/boxes.h"
#include "core/labels.h"
#include "core/map_job.h"

namespace torchext::cuda {

void map(MapJob& job);
void reorder(const ReorderJob& job, Box& box);
std::optional<int64_t> check_labels(const Labels& labels);
std::optional<int64_t> one_hot(const OneHotJob& job);
void resolve_labels(const Labels& labels, const Operand& out);
void one_hot_sum(OneHotSumJob& job);

}  // namespace torchext::cuda
