#pragma once

// The CPU back end. Drivers may reorder the plan that they are given.

#include <optional>

#include "core/boxes.h"
#include "core/labels.h"
#include "core/map_job.h"

namespace torchext::cpu {

void map(MapJob& job);

// Copies slot kA to slot kOut on this thread, with the output's transform and dtype. An output marked `summed` is
// rounded once, even to a half type.
void convert(MapJob& job);

void reorder(const ReorderJob& job, Box& box);

// These return the position of the first index that the rule refuses, if there is one.
std::optional<int64_t> check_labels(const Labels& labels);
std::optional<int64_t> one_hot(const OneHotJob& job);

// Writes each index's label, as int64 or float32.
void resolve_labels(const Labels& labels, const Operand& out);

void one_hot_sum(OneHotSumJob& job);

}  // namespace torchext::cpu
