#include "cpu/partition.h"

#include <algorithm>

namespace torchext::cpu {
namespace {

constexpr int64_t kMostTasks = 256;
constexpr int64_t kMostOwnTotals = 16 << 10;    // a task's totals stay in the L2 cache
constexpr int64_t kMostKeptTotals = 512 << 10;  // 4 MiB
constexpr int64_t kTermsPerKeptTotal = 128;     // fewer, and adding them up would show in the time

// Counts tasks and totals for the boxes as they stand, and returns how many totals must be kept.
int64_t measure(const Plan& plan, const PartitionRules& rules, Partition& cut) {
  cut.tasks = 1;
  for (int o = 0; o < kOutputs; ++o) cut.outputs[o] = {rules.totals_each[o], 1};
  for (int d = 0; d < plan.rank; ++d) {
    const int64_t pieces = cut.box[d] == plan.axes[d].extent ? 1 : ceil_div(plan.axes[d].extent, cut.box[d]);
    cut.tasks *= pieces;
    for (int o = 0; o < kOutputs; ++o) {
      if (plan.axes[d].stride[kOut + o] != 0) {
        cut.outputs[o].totals *= cut.box[d];
      } else if (rules.totals_each[o]) {
        cut.outputs[o].sharers *= pieces;
      }
    }
  }
  int64_t kept = 0;
  for (const auto& output : cut.outputs) kept += output.sharers > 1 ? output.totals * cut.tasks : 0;
  return kept;
}

// Long runs are cut at whole cache lines.
int64_t halved(int64_t extent) {
  return extent >= 256 ? ceil_div<int64_t>(extent, 128) * 64 : ceil_div<int64_t>(extent, 2);
}

}  // namespace

bool partition(const Plan& plan, const PartitionRules& rules, Partition& cut) {
  for (int d = 0; d < plan.rank; ++d) cut.box[d] = plan.axes[d].extent;
  int64_t kept = measure(plan, rules, cut);

  for (int o = 0; o < kOutputs; ++o) {
    while (cut.outputs[o].totals > kMostOwnTotals) {
      int axis = -1;
      for (int d = 0; d < plan.rank; ++d) {
        // Even a square box keeps its rows the longest side.
        const auto side = [&](int e) { return cut.box[e] / (e ? 1 : 8); };
        if (plan.axes[d].stride[kOut + o] && cut.box[d] > 1 && (axis < 0 || !rules.square || side(d) >= side(axis)))
          axis = d;
      }
      if (axis < 0) break;
      cut.box[axis] = halved(cut.box[axis]);
      kept = measure(plan, rules, cut);
    }
  }
  if (kept > kMostKeptTotals) return false;

  // Outer axes go first, so that a task reads long runs.
  const int64_t size = plan.size();
  const int64_t affordable = std::max(kept, std::min(kMostKeptTotals, size / kTermsPerKeptTotal));
  for (int d = plan.rank - 1; d >= 0; --d) {
    while (cut.tasks < kMostTasks && size >= 2 * rules.task_size * cut.tasks &&
           cut.box[d] >= 2 * (d < 3 ? std::max<int64_t>(rules.least[d], 1) : 1)) {
      const int64_t before = cut.box[d];
      cut.box[d] = halved(before);
      if (measure(plan, rules, cut) > affordable) {
        cut.box[d] = before;
        measure(plan, rules, cut);
        break;
      }
    }
  }
  return true;
}

}  // namespace torchext::cpu
