#include "cpu/widening.h"

#include <utility>

#include "cpu/drivers.h"
#include "cpu/totals.h"

namespace torchext::cpu {
namespace {

constexpr int64_t kLongestRow = 32, kLargestTile = 1024;
constexpr int64_t kMostElements = 16 << 10;  // of a widened operand
constexpr int64_t kLeastUses = 16;           // of each of them

bool breaks_merge(const Plan& plan, int slot) {
  return plan.axes[0].stride[slot] * plan.axes[0].extent != plan.axes[1].stride[slot];
}

bool spans(const Plan& plan, int slot, int axis) { return axis < 2 || plan.axes[axis].stride[slot]; }

int64_t widened_size(const Plan& plan, int slot) {
  int64_t count = 1;
  for (int d = 0; d < plan.rank; ++d) count *= spans(plan, slot, d) ? plan.axes[d].extent : 1;
  return count;
}

bool is_worth_widening(const MapJob& job) {
  const Plan& plan = job.plan;
  if (plan.rank < 3 || plan.axes[0].extent > kLongestRow || plan.axes[0].extent * plan.axes[1].extent > kLargestTile)
    return false;
  for (int slot = 0; slot < kSlots; ++slot) {
    if (!breaks_merge(plan, slot)) continue;
    if (slot >= kOut && !job.operands[slot].summed) return false;
    if (widened_size(plan, slot) > std::min(kMostElements, plan.size() / kLeastUses)) return false;
  }
  return true;
}

}  // namespace

bool map_widened(MapJob& job) {
  Plan& plan = job.plan;
  if (plan.rank < 3 || plan.size() < kMostElements / 4) return false;
  plan.simplify(plan.largest_slot());
  if (!is_worth_widening(job)) return false;

  Scratch memory[kSlots];
  std::optional<MapJob> folds[kOutputs];
  for (int slot = 0; slot < kSlots; ++slot) {
    if (!breaks_merge(plan, slot)) continue;
    // Between the operand and its wide twin: a copy before the job, or a sum after it.
    MapJob link;
    const bool input = slot < kInputs;
    const int own = input ? kA : kOut, wide = input ? kOut : kA;
    Operand& operand = job.operands[slot];
    const Dtype dtype = link.compute = link.result = link.terms = input ? operand.dtype : total_dtype(job.terms);
    link.operands[own] = input ? Operand{operand.data, dtype} : operand;
    link.operands[wide] = {memory[slot].reserve(widened_size(plan, slot) * size_of(dtype)), dtype};
    int64_t stride = size_of(dtype);
    for (int d = 0; d < plan.rank; ++d) {
      if (!spans(plan, slot, d)) continue;
      Axis axis = {plan.axes[d].extent, {}};
      axis.stride[wide] = std::exchange(stride, stride * axis.extent);
      axis.stride[own] = std::exchange(plan.axes[d].stride[slot], axis.stride[wide]);
      link.plan.add(axis);
    }
    operand.data = link.operands[wide].data;
    if (input) {
      convert(link);
    } else {
      operand = {.data = operand.data, .dtype = dtype, .summed = true};
      folds[slot - kOut] = link;
    }
  }
  map(job);
  for (std::optional<MapJob>& fold : folds) {
    if (fold) map(*fold);
  }
  return true;
}

}  // namespace torchext::cpu
