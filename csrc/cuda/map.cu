// The map-and-reduce driver: spreads a plan over threads, and sums in one or two stages.

#include <algorithm>

#include "cuda/drivers.h"
#include "cuda/map_kernels.h"

namespace torchext::cuda {
namespace {

// Enough to fill a large GPU. It is a constant so that sums repeat bit for bit on any of them.
constexpr int64_t kEnoughBlocks = 1024;
constexpr int64_t kLeastTermsPerThread = 8;
constexpr int kWarp = 32;

Dtype widened(Dtype compute) {
  if (is_float(compute) || compute == Dtype::I32 || compute == Dtype::I64) return compute;
  return size_of(compute) < 4 ? Dtype::I32 : size_of(compute) == 4 ? Dtype::I64 : Dtype::I128;
}

Launcher launcher_for(const MapJob& job) {
  for (auto find :
       {find_extremum, find_pow, find_difference, find_division, find_comparison, find_fixed_pow, find_selection}) {
    if (const Launcher found = find(job)) return found;
  }
  throw std::logic_error("torchext: no CUDA kernel for this functor and dtype");
}

void choose_threads(MapArguments& arguments, bool may_split) {
  const int64_t kept = arguments.kept.size(), terms = arguments.summed.size();
  const int64_t worthwhile = ceil_div(terms, kLeastTermsPerThread);
  // A warp runs along axis 0 if it is long enough.
  arguments.lanes = arguments.sums_packs
                        ? std::max(power_of_two_for(terms, kWarp), power_of_two_for(worthwhile, kThreads))
                        : power_of_two_for(worthwhile, kThreads / power_of_two_for(kept, kWarp));
  arguments.blocks = ceil_div<int64_t>(kept, kThreads / arguments.lanes);
  arguments.splits = may_split ? std::clamp<int64_t>(kEnoughBlocks / arguments.blocks, 1,
                                                     ceil_div<int64_t>(worthwhile, arguments.lanes))
                               : 1;
  arguments.blocks *= arguments.splits;
}

// The job that adds up the blocks' partial sums.
MapJob second_stage(const MapJob& first, const MapArguments& arguments) {
  const int slot = arguments.summed_slot;
  MapJob job;
  job.compute = job.result = job.terms = arguments.whole ? Dtype::I64 : Dtype::F64;
  job.operands[kA] = {arguments.partials, job.compute};
  job.operands[kOut] = first.operands[slot];
  int64_t stride = 8;
  for (int d = 0; d < first.plan.rank; ++d) {
    const Axis& axis = first.plan.axes[d];
    if (!axis.stride[slot]) continue;
    job.plan.add({axis.extent, {stride, 0, 0, axis.stride[slot], 0}});
    stride *= d == 0 ? ceil_div<int64_t>(axis.extent, kPack) * kPack : axis.extent;
  }
  job.plan.add({arguments.splits, {stride}});
  return job;
}

void run(MapJob& job, bool may_split) {
  Plan& plan = job.plan;
  plan.simplify(plan.largest_slot());
  plan.pad_to(1);
  const Dtype computed = job.compute;
  job.compute = widened(job.compute);

  MapArguments arguments = {};
  arguments.settings = job.settings;
  arguments.columns = plan.axes[0].extent;
  arguments.result = job.result;
  for (int slot = 0; slot < kSlots; ++slot) {
    arguments.ports[slot] = Port(job.operands[slot], plan, slot);
    if (job.operands[slot].summed) arguments.summed_slot = slot;
  }
  const int slot = arguments.summed_slot;
  arguments.wraps = job.result != computed && (slot >= 0 || job.result != job.operands[kOut].dtype);
  arguments.wraps |= job.compute != computed && (slot >= 0 || computed != job.operands[kOut].dtype);
  // A comparison gives 0 or 1 whatever the type.
  arguments.wraps &= job.result != Dtype::Bool || job.functor == FunctorId::Pow;
  for (int d = 0; d < plan.rank; ++d) {
    (slot >= 0 && !plan.axes[d].stride[slot] ? arguments.summed : arguments.kept).add(plan.axes[d], d == 0 ? kPack : 1);
  }
  if (slot < 0) {
    arguments.blocks = ceil_div<int64_t>(arguments.kept.size(), kThreads);
    return launcher_for(job)(arguments);
  }

  arguments.sums_packs = !plan.axes[0].stride[slot];
  arguments.whole = job.terms == Dtype::I64;
  choose_threads(arguments, may_split);
  if (arguments.splits == 1) return launcher_for(job)(arguments);
  const auto partials = allocate(arguments.splits * arguments.kept.size() * (arguments.sums_packs ? 1 : kPack) * 8);
  arguments.partials = partials.get();
  launcher_for(job)(arguments);
  MapJob rest = second_stage(job, arguments);
  run(rest, false);
}

}  // namespace

void map(MapJob& job) {
  if (!job.operands[kOut].summed || !job.operands[kSecondOut].summed) return run(job, true);
  for (int slot : {kOut, kSecondOut}) {
    MapJob single = job.with_only(slot);
    run(single, true);
  }
}

}  // namespace torchext::cuda
