#include "cpu/tiling.h"

#include <algorithm>
#include <array>

#include "cpu/runtime.h"

namespace torchext::cpu {
namespace {

constexpr int64_t kShortRow = 32;        // elements: rows no longer than this waste too much of each vector or sum
constexpr int64_t kFewestElements = 32;  // in a tile, or its overhead shows
constexpr int64_t kTransposedColumns = 128;
constexpr int64_t kSummedColumns = 64;       // as many as the column loop takes at once
constexpr int64_t kShortSum = 256;           // terms: fewer, and adding up a vector's lanes shows in the time
constexpr int64_t kStreamedRows = 8;         // long rows that are summed at once: each is a stream for the prefetcher
constexpr int64_t kCachedBytes = 512 << 10;  // an operand this small is likely in the L2 cache
constexpr int64_t kLastLevelBytes = 16 << 20;
constexpr int64_t kRevisitedBytes = 16 << 10;

template <class Test>
int find_axis(const Plan& plan, int first, Test test) {
  for (int d = first; d < plan.rank; ++d) {
    if (test(plan.axes[d])) return d;
  }
  return -1;
}

}  // namespace

Tiling::Tiling(MapJob& map) : job(map), compute_size(size_of(map.compute)) {
  Kernels& table = kernels();
  const TileLoops& loops = table.loops(job.backward, job.functor, job.compute);
  lanes = job.compute == Dtype::I128 ? 1 : table.vector_bytes >> __builtin_ctz(compute_size);
  cost = loops.cost;
  const Dtype computed = loops.byte_result ? job.result : job.compute;
  computed_size = size_of(computed);
  for (int slot = 0; slot < kSlots; ++slot) {
    const Operand& operand = job.operands[slot];
    if (!operand.data) continue;
    slots_used |= 1 << slot;
    if (slot < kInputs) {
      pipelines[slot].open_input(operand, job.compute);
    } else if (operand.summed) {
      pipelines[slot].open_terms(computed, job.result, job.terms);
    } else {
      pipelines[slot].open_output(computed, job.result, operand);
    }
  }
  choose_axes(map.plan);
  choose_loop(loops);
  choose_codec(loops);
  choose_extents();
  choose_traffic();
  whole_sums = columns_are_whole_sums();
}

void Tiling::choose_axes(Plan& plan) {
  if (plan.rank > 1) {
    const int lead = plan.largest_slot();
    plan.simplify(lead);
    revisit = plan.footprint(lead) < plan.size();
  }
  plan.pad_to(2);
  if (plan.axes[1].extent == 1) return;

  const auto summed_along = [&](const Axis& axis) {
    return std::ranges::any_of(std::array{kOut, kSecondOut},
                               [&](int slot) { return uses(slot) && job.operands[slot].summed && !axis.stride[slot]; });
  };
  const auto take = [&](int axis, int place) {
    if (axis >= 0) plan.move(axis, place);
    return axis >= 0;
  };

  // Operands that are all small are cheap to transpose, so the vectors may run along any long axis. Whole vectors
  // stay if the sum reads the upstream in order.
  const auto sums_in_order = [&](const Axis& axis) { return summed_along(axis) && axis.stride[kC] == compute_size; };
  if (revisit && plan.axes[0].extent <= kShortRow &&
      (plan.axes[0].extent % lanes != 0 || find_axis(plan, 1, sums_in_order) < 0)) {
    take(find_axis(plan, 1, [](const Axis& axis) { return axis.extent > kShortRow; }), 0);
  }
  if (revisit && !job.backward && plan.axes[0].extent <= kShortSum && summed_along(plan.axes[0])) {
    take(find_axis(plan, 1, [&](const Axis& axis) { return axis.extent >= kSummedColumns && !summed_along(axis); }), 0);
  }
  const Axis first = plan.axes[0];
  const bool long_rows = first.extent > kShortRow && first.extent >= lanes;
  if (long_rows && !summed_along(first) && take(find_axis(plan, 1, summed_along), 1)) return;
  for (int slot = 0; slot < kSlots; ++slot) {
    const int size = size_of(job.operands[slot].dtype);
    if (first.stride[slot] > size && !job.operands[slot].summed &&
        take(find_axis(plan, 1, [&](const Axis& axis) { return axis.stride[slot] == size; }), 1)) {
      break;
    }
  }
  if (first.extent * plan.axes[1].extent < kFewestElements) {
    take(std::ranges::max_element(plan.axes + 1, plan.axes + plan.rank, {}, &Axis::extent) - plan.axes, 1);
  }
  flat = !long_rows && first.extent % lanes != 0;
}

void Tiling::choose_loop(const TileLoops& loops) {
  const Axis &across = job.plan.axes[0], &down = job.plan.axes[1];
  Sink wanted[kOutputs];
  for (int o = 0; o < kOutputs; ++o) {
    const int slot = kOut + o;
    wanted[o] = sinks[o] = uses(slot) ? kStore : kUnused;
    if (!uses(slot) || !job.operands[slot].summed || flat || !pipelines[slot].empty()) continue;
    if (!across.stride[slot]) {
      wanted[o] = kSumRows;
    } else if (!down.stride[slot]) {
      wanted[o] = kSumColumns;
    }
  }
  for (auto [first, second] : {std::pair{wanted[0], wanted[1]}, {wanted[0], sinks[1]}, {sinks[0], sinks[1]}}) {
    if ((loop = loops.by_sinks[first][second])) {
      sinks[0] = first, sinks[1] = second;
      break;
    }
  }
}

bool Tiling::is_contiguous(int slot) const {
  const Axis &across = job.plan.axes[0], &down = job.plan.axes[1];
  const int size = size_of(job.operands[slot].dtype);
  return across.stride[slot] == size && (!flat || down.stride[slot] == across.extent * size);
}

void Tiling::choose_codec(const TileLoops& loops) {
  if (sinks[0] != kStore || job.operands[kOut].summed) return;
  Codec chosen = kCodecs;
  for (int slot : {kA, kB, kOut}) {
    const Codec own = uses(slot) && !(slot == kOut && loops.byte_result) ? pipelines[slot].codec() : kCodecs;
    if (slot == kOut && own > kCodes) continue;  // integers are only read
    if (own == kCodecs || !loops.by_codec[own] || (chosen != kCodecs && own != chosen) || !is_contiguous(slot))
      continue;
    coded[slot] = true;
    loop = loops.by_codec[chosen = own];
  }
}

void Tiling::choose_extents() {
  const Axis &across = job.plan.axes[0], &down = job.plan.axes[1];
  rows = down.extent;
  columns = across.extent;
  int widest = 0;  // element in a buffer
  bool transposed = false, sums_columns = false;
  for (int slot = 0; slot < kSlots; ++slot) {
    if (!uses(slot)) continue;
    const Pipeline& pipeline = pipelines[slot];
    const int size = size_of(job.operands[slot].dtype);
    const int64_t step = across.stride[slot], pitch = down.stride[slot];
    if (job.operands[slot].summed) {
      direct[slot] = sinks[slot - kOut] != kStore;
      sums_columns |= step && !pitch && rows > 1;
    } else {
      const bool single = !step && sums_columns_alone(sinks[0], sinks[1]);
      direct[slot] = coded[slot] || (pipeline.empty() && (single || is_contiguous(slot)));
      transposed |= step > size && pitch == size;
    }
    if (direct[slot]) continue;
    if (slot < kInputs && !step && !(flat && pitch)) {
      if (pitch) rows = std::min(rows, kBufferBytes / std::max(lanes * compute_size, pipeline.widest()));
    } else {
      widest = std::max(widest, pipeline.widest());
    }
  }

  // The column loop keeps up with the last cache level by itself.
  const int64_t cached = sums_columns_alone(sinks[0], sinks[1]) ? kLastLevelBytes : kCachedBytes;
  prefetch = sums_columns && !revisit && job.plan.size() * compute_size > cached;
  const int64_t summed_rows = prefetch ? kStreamedRows : 2 * kStreamedRows;
  int64_t capacity = widest    ? kBufferBytes >> __builtin_ctz(widest)
                     : revisit ? kRevisitedBytes / compute_size
                               : INT64_MAX;
  if (!widest && sums_columns) capacity = std::max(kRevisitedBytes / compute_size, revisit ? 0 : summed_rows * columns);
  if (columns * rows <= capacity) return;
  if (!flat && (transposed || sums_columns)) {
    const int64_t tall =
        std::min(rows, transposed ? capacity / (sums_columns ? kSummedColumns : kTransposedColumns) : summed_rows);
    if (columns * tall > capacity) columns = std::max<int64_t>(capacity / tall / lanes, 1) * lanes;
  }
  columns = std::min(columns, capacity);
  rows = std::min(rows, capacity / columns);
  if (rows > 4 && sums_columns) rows -= rows % 4;
}

bool Tiling::columns_are_whole_sums() const {
  if (!sums_columns_alone(sinks[0], sinks[1]) || rows > kBlockTerms) return false;
  const int slot = uses(kOut) ? kOut : kSecondOut;
  const Operand& output = job.operands[slot];
  return output.dtype == job.compute && output.transform == Transform::None && is_contiguous(slot) &&
         job.plan.footprint(slot) * rows == job.plan.size();
}

void Tiling::choose_traffic() {
  const Plan& plan = job.plan;
  stacks = plan.rank > 2 && (revisit || (columns == plan.axes[0].extent && rows == plan.axes[1].extent));
  for (int slot = 0; stacks && slot < kSlots; ++slot) {
    stacks = !uses(slot) || direct[slot] || (slot < kInputs && !plan.axes[2].stride[slot]);
  }

  bypass = outgrows_caches(plan.size() * computed_size) && (flat ? rows * columns : columns) >= kTransposedColumns;
  for (int slot = kOut; bypass && slot < kSlots; ++slot) {
    const char* data = job.operands[slot].data;
    // In place, the lines have been read anyway.
    bypass = !data || (direct[slot] && data != job.operands[kA].data && data != job.operands[kB].data);
  }
}

}  // namespace torchext::cpu
