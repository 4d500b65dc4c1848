// Each thread adds its share of the positions to totals of its own, and a map adds those up: so there are no atomics.

#include <algorithm>

#include "cuda/drivers.h"
#include "cuda/label_reader.h"
#include "cuda/walk.h"

namespace torchext::cuda {
namespace {

constexpr int64_t kEnoughThreads = 256 << 10;
constexpr int64_t kMostTotals = 4 << 20;  // 32 MiB, unless the output itself is larger
constexpr int64_t kLeastTermsPerTotal = 4;

struct ScatterKernel : SinglePhase {
  LabelReader labels;
  Operand weights, out;
  int64_t weights_class_stride, class_stride;
  bool whole;
  Walk kept, summed;
  int64_t splits;
  bool splits_first;  // neighbouring threads follow axis 0
  char* totals;       // [class, thread]; null where each position has an output of its own

  template <int>
  TX_INLINE void run(int64_t block, int thread, Shared&) const {
    const int64_t own = block * kThreads + thread;
    if (own >= kept.size() * splits) return;
    const Place base = kept.locate(splits_first ? own / splits : own % kept.size());
    for (int64_t term = splits_first ? own % splits : own / kept.size(); term < summed.size(); term += splits) {
      const Place place = summed.locate(term);
      const int64_t label = labels.at(base.offset[kA] + place.offset[kA]);
      if (label < 0) continue;
      uint64_t weight = 1;
      if (weights.data) {
        weight = read_bits(weights.data + base.offset[kB] + place.offset[kB] + label * weights_class_stride,
                           size_of(weights.dtype))
                     .low;
        if (!whole) weight = bits(decode<double>(weight, weights.dtype));
      }
      if (totals) {
        char* total = totals + label * class_stride + own * 8;
        write_as(total, add_totals(read_as<uint64_t>(total), weight, whole));
      } else {
        store_total(out.data + base.offset[kOut] + label * class_stride, out.dtype, weight, whole, 1);
      }
    }
  }
};

}  // namespace

void one_hot_sum(OneHotSumJob& job) {
  Plan& plan = job.plan;
  plan.simplify(kB);
  plan.pad_to(1);
  ScatterKernel kernel = {{},
                          {job.indices.data, job.indices.dtype, job.rule},
                          job.weights,
                          job.out,
                          job.weights_class_stride,
                          job.out_class_stride,
                          job.terms == Dtype::I64,
                          {},
                          {},
                          1,
                          !plan.axes[0].stride[kOut],
                          nullptr};
  for (int d = 0; d < plan.rank; ++d) (plan.axes[d].stride[kOut] ? kernel.kept : kernel.summed).add(plan.axes[d]);
  const int64_t classes = job.out_class_stride ? job.rule.depth : 1, kept = kernel.kept.size();
  if (kernel.summed.size() == 1) {
    clear(job.out.data, kept * classes * size_of(job.out.dtype));
    return launch(kernel, ceil_div<int64_t>(kept, kThreads));
  }

  kernel.splits = std::max<int64_t>(std::min({kEnoughThreads / kept, kMostTotals / (kept * classes),
                                              kernel.summed.size() / (kLeastTermsPerTotal * classes)}),
                                    1);
  const int64_t threads = kept * kernel.splits;
  const auto totals = allocate(threads * classes * 8);
  clear(totals.get(), threads * classes * 8);
  kernel.totals = totals.get();
  kernel.class_stride = job.out_class_stride ? threads * 8 : 0;
  launch(kernel, ceil_div<int64_t>(threads, kThreads));

  MapJob sum;
  sum.compute = sum.result = sum.terms = total_dtype(job.terms);
  sum.operands[kA] = {totals.get(), sum.compute};
  sum.operands[kOut] = job.out;
  sum.plan.add({kernel.splits, {kernel.splits_first ? 8 : kept * 8}});
  int64_t stride = kernel.splits_first ? kernel.splits * 8 : 8;
  for (int d = 0; d < plan.rank; ++d) {
    const Axis& axis = plan.axes[d];
    if (axis.stride[kOut])
      sum.plan.add({axis.extent, {std::exchange(stride, stride * axis.extent), 0, 0, axis.stride[kOut], 0}});
  }
  sum.plan.add({classes, {threads * 8, 0, 0, job.out_class_stride, 0}});
  map(sum);
}

}  // namespace torchext::cuda
