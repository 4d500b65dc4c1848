// The map-and-reduce driver.

#include <algorithm>

#include "cpu/drivers.h"
#include "cpu/runtime.h"
#include "cpu/tile_runner.h"
#include "cpu/totals.h"
#include "cpu/widening.h"

namespace torchext::cpu {
namespace {

constexpr int64_t kLeastTaskColumns = 256;
constexpr int64_t kLeastTaskPlanes = 24;          // that share the work of loading a tile
constexpr int64_t kLeastSharedBytes = 512 << 10;  // one thread streams fewer before a second has woken

// A cheap functor on plain runs costs only its traffic.
bool is_worth_threads(const Tiling& tiling, int64_t task_size) {
  const Plan& plan = tiling.job.plan;
  if (plan.size() < 2 * task_size) return false;
  if (tiling.cost > 1 || plan.axes[0].extent < plan.size()) return true;
  int64_t bytes = 0;
  for (int slot = 0; slot < kSlots; ++slot) {
    if (plan.axes[0].stride[slot] && (!tiling.direct[slot] || tiling.coded[slot])) return true;
    bytes += plan.axes[0].stride[slot] * plan.size();
  }
  return bytes >= kLeastSharedBytes;
}

PartitionRules rules_for(const Tiling& tiling, int64_t task_size) {
  const bool shares_loads = tiling.stacks && tiling.revisit;
  const int64_t rows = tiling.whole_sums ? tiling.rows
                       : tiling.rows == tiling.job.plan.axes[1].extent
                           ? 1
                           : lesser<int64_t>(tiling.rows, tiling.revisit ? 64 : 8);
  return {task_size,
          {shares_loads ? kLeastTaskColumns / 2 : kLeastTaskColumns, rows, shares_loads ? kLeastTaskPlanes : 1},
          {tiling.has_totals(kOut), tiling.has_totals(kSecondOut)},
          tiling.revisit};
}

void map_each_gradient(const MapJob& job) {
  for (int slot : {kOut, kSecondOut}) {
    MapJob single = job.with_only(slot);
    map(single);
  }
}

}  // namespace

void map(MapJob& job) {
  if (map_widened(job)) return;
  const Tiling tiling(job);
  Plan& plan = job.plan;
  const bool summed[kOutputs] = {tiling.has_totals(kOut), tiling.has_totals(kSecondOut)};
  const int64_t task_size = kTaskBytes / (tiling.compute_size * tiling.cost);
  char* data[kSlots];
  for (int slot = 0; slot < kSlots; ++slot) data[slot] = job.operands[slot].data;
  if (!summed[0] && !summed[1] && !is_worth_threads(tiling, task_size)) return TileRunner(tiling).run(plan, data);

  // Two gradients that are summed along different axes want different tiles. Where memory is not the limit, a cheap
  // functor is better run twice.
  const bool crossed = summed[0] && summed[1] && job.backward;
  if (crossed && tiling.revisit && tiling.cost == 1 && plan.size() >= task_size) return map_each_gradient(job);
  Partition cut;
  if (!partition(plan, rules_for(tiling, task_size), cut)) return map_each_gradient(job);

  std::optional<Totals> totals[kOutputs];
  for (int o = 0; o < kOutputs; ++o) {
    if (summed[o]) totals[o].emplace(plan, kOut + o, cut, job.operands[kOut + o], total_dtype(job.terms));
  }
  const Plan tasks = plan.boxes(cut.box);
  run_tasks(cut.tasks, [&](int64_t task, int64_t last) {
    TileRunner runner(tiling);
    Scratch scratch[kOutputs];
    Plan box = plan;
    for (Odometer where(tasks, task); task < last; ++task, where.next()) {
      char* origin[kSlots];
      for (int slot = 0; slot < kSlots; ++slot) {
        origin[slot] = slot >= kOut && summed[slot - kOut] ? totals[slot - kOut]->begin(task, scratch[slot - kOut])
                                                           : data[slot] + where.offset(slot);
      }
      where.clip(plan, cut.box, box);
      runner.run(box, origin);
      for (int o = 0; o < kOutputs; ++o) {
        if (summed[o]) totals[o]->end(where, origin[kOut + o]);
      }
    }
    if (tiling.bypass) finish_streaming();
  });
  for (const auto& output : totals) {
    if (output) output->finish();
  }
}

void convert(MapJob& job) {
  Plan& plan = job.plan;
  Pipeline pipeline;
  pipeline.open_output(job.operands[kA].dtype, job.operands[kA].dtype, job.operands[kOut]);
  plan.simplify(kA);
  plan.pad_to(2);
  const int64_t capacity = kBufferBytes / pipeline.widest();
  const Axis across = plan.axes[0], down = plan.axes[1];
  // Rows that the destination holds as columns are taken several at a time.
  const bool transposed = down.extent > 1 && down.stride[kOut] < across.stride[kOut];
  int64_t block[kMaxRank];
  std::fill_n(block, plan.rank, 1);
  block[0] = std::min(across.extent, transposed ? capacity / std::min<int64_t>(down.extent, 16) : capacity);
  block[1] = capacity / block[0];

  Buffer spare[2];
  const Plan grid = plan.boxes(block);
  Odometer where(grid);
  do {
    const auto view = [&](int slot) {
      return View{job.operands[slot].data + where.offset(slot), down.stride[slot], across.stride[slot]};
    };
    pipeline.run(view(kA), view(kOut), lesser(block[1], down.extent - where.index(1) * block[1]),
                 lesser(block[0], across.extent - where.index(0) * block[0]), spare);
  } while (where.next());
}

}  // namespace torchext::cpu
