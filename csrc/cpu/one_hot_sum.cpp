// Adds each position's weight to its class's total. See Note [Partition].

#include "core/math/halves.h"
#include "cpu/drivers.h"
#include "cpu/kernels.h"
#include "cpu/runtime.h"
#include "cpu/totals.h"

namespace torchext::cpu {
namespace {

// Stands for the weights where there are none.
struct Unit {};

template <class Weight, class Total>
TX_INLINE Total read(const char* at) {
  if constexpr (std::is_same_v<Weight, Unit>) {
    return 1;
  } else {
    return static_cast<Total>(*reinterpret_cast<const Weight*>(at));
  }
}

// Halves are widened one at a time, since only one weight in `depth` is read.
template <class Format>
struct Half {
  uint16_t pattern;

  explicit operator double() const { return Format::template decode<float>(pattern); }
};

template <class Index, class Weight, class Total>
void add_run(const OneHotSumJob& job, const Axis axis, const char* indices, const char* weights, char* totals,
             int64_t total_stride) {
  const LabelRule rule = job.rule;
  const int64_t weight_stride = job.weights_class_stride;
  const auto label_at = [&](int64_t i) {
    return rule.resolve(*reinterpret_cast<const Index*>(indices + i * axis.stride[kA]));
  };
  for (int64_t i = 0; i < axis.extent; ++i, weights += axis.stride[kB], totals += axis.stride[kOut]) {
    const int64_t label = label_at(i);
    if (label >= 0)
      *reinterpret_cast<Total*>(totals + label * total_stride) += read<Weight, Total>(weights + label * weight_stride);
  }
}

// Where one label covers a contiguous row of weights, as in codebook sums.
template <class Index>
void add_rows(const OneHotSumJob& job, const Axis row, const Axis down, const char* indices, const char* weights,
              char* totals, int64_t total_stride) {
  const Stage accumulate = kernels().accumulate[static_cast<int>(job.weights.dtype)];
  for (int64_t i = 0; i < down.extent;
       ++i, indices += down.stride[kA], weights += down.stride[kB], totals += down.stride[kOut]) {
    const int64_t label = job.rule.resolve(*reinterpret_cast<const Index*>(indices));
    if (label >= 0)
      accumulate(weights + label * job.weights_class_stride, totals + label * total_stride, row.extent, job.weights);
  }
}

using AddRun = decltype(&add_run<int64_t, Unit, uint64_t>);

template <class Index>
AddRun choose_loop(const Operand& weights) {
  if (!weights.data) return add_run<Index, Unit, uint64_t>;
  switch (weights.dtype) {
    case Dtype::F16: return add_run<Index, Half<Float16>, double>;
    case Dtype::BF16: return add_run<Index, Half<BFloat16>, double>;
    case Dtype::F32: return add_run<Index, float, double>;
    case Dtype::F64: return add_run<Index, double, double>;
    default: return add_run<Index, uint64_t, uint64_t>;
  }
}

}  // namespace

void one_hot_sum(OneHotSumJob& job) {
  AddRun add = nullptr;
  Integers::visit(job.indices.dtype, [&]<class Index>() { add = choose_loop<Index>(job.weights); });
  Plan& plan = job.plan;
  plan.simplify(kB);
  plan.pad_to(2);
  if (plan.axes[0].extent < 8 && plan.axes[1].extent > plan.axes[0].extent) plan.move(1, 0);

  const Axis classes = {job.out_class_stride ? job.rule.depth : 1, {0, 0, 0, job.out_class_stride, 0}};
  Partition cut;
  partition(plan, {kTaskBytes / 16, {64, 1}, {classes.extent, 0}}, cut);
  const Totals totals(plan, kOut, cut, job.out, total_dtype(job.terms), classes);
  const int64_t total_stride = job.out_class_stride ? totals.class_stride() : 0;
  const Axis& first = plan.axes[0];
  decltype(&add_rows<int64_t>) by_rows = nullptr;
  if (job.weights.data && kernels().accumulate[static_cast<int>(job.weights.dtype)] && !first.stride[kA] &&
      first.stride[kB] == size_of(job.weights.dtype) && first.stride[kOut] == kTotalSize) {
    Integers::visit(job.indices.dtype, [&]<class Index>() { by_rows = add_rows<Index>; });
  }
  const Plan tasks = plan.boxes(cut.box);
  run_tasks(cut.tasks, [&](int64_t task, int64_t last) {
    Scratch scratch;
    Plan box = plan;
    for (Odometer where(tasks, task); task < last; ++task, where.next()) {
      char* own = totals.begin(task, scratch);
      where.clip(plan, cut.box, box);
      const Axis run = box.axes[0];
      const Axis down = box.axes[1];
      box.axes[0].extent = 1;
      if (by_rows) box.axes[1].extent = 1;
      Odometer row(box);
      do {
        const char* indices = job.indices.data + where.offset(kA) + row.offset(kA);
        const char* weights = job.weights.data + where.offset(kB) + row.offset(kB);
        by_rows ? by_rows(job, run, down, indices, weights, own + row.offset(kOut), total_stride)
                : add(job, run, indices, weights, own + row.offset(kOut), total_stride);
      } while (row.next());
      totals.end(where, own);
    }
  });
  totals.finish();
}

}  // namespace torchext::cpu
