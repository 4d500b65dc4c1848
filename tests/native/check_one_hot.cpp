#include "cpu/drivers.h"
#include "cuda/drivers.h"
#include "harness.h"

namespace torchext::testing {
namespace {

LabelRule random_rule() {
  return {1 + below(one_of({4, 100})), one_of({OutOfRange::Off, OutOfRange::Wrap}), below(2) == 0, 1};
}

Array random_indices(const Shape& shape, const LabelRule& rule) {
  Array indices(shape, one_of({Dtype::U8, Dtype::I8, Dtype::I16, Dtype::U32, Dtype::I64, Dtype::U64}), true);
  indices.fill(rule.depth + 2, false);
  return indices;
}

}  // namespace

void check_one_hot() {
  LabelRule rule = random_rule();
  const int64_t groups = 1 + below(20), rows_per_value = one_of<int64_t>({1, 1 + below(30)}),
                outer = groups * rows_per_value;
  const int64_t inner = one_of<int64_t>({1, 1 + below(5), 1 + below(5000) / outer});
  const Array indices = random_indices({inner, outer}, rule);
  const Dtype dtype = one_of({Dtype::U8, Dtype::I16, Dtype::I32, Dtype::I64});
  Array on(narrowed({rule.depth, groups}), dtype), off(narrowed({rule.depth, groups}), dtype),
      out({inner, rule.depth, outer}, dtype, true);
  const auto values = [](Array& array) {
    array.fill(100, false);
    return ClassValues{array.data(), array.strides[1], array.strides[0], array.count() == 1};
  };
  const Array twin = out.twin();
  OneHotJob job = {{indices.data(), indices.dtype, indices.count(), rule},
                   outer,
                   inner,
                   rows_per_value,
                   size_of(dtype),
                   values(on),
                   values(off),
                   out.data()};
  cpu::one_hot(job);
  job.out = twin.data();
  cuda::one_hot(job);
  expect_same(out, twin);

  job.labels.rule.out_of_range = OutOfRange::Error;
  bool refused = false;
  try {
    cuda::check_labels(job.labels);
  } catch (const std::runtime_error&) {
    refused = true;
  }
  expect(refused == cpu::check_labels(job.labels).has_value(), "the back ends refuse different labels");
}

void check_one_hot_sum() {
  const LabelRule rule = random_rule();
  const Shape shape = random_shape(3, 400'000 / rule.depth / one_of({1, 100}));
  const auto with_classes = [&](Shape positions) {
    positions.push_back(below(4) ? rule.depth : 1);
    return positions;
  };
  const Array indices = random_indices(below(2) ? shape : narrowed(shape), rule);
  Array weights(with_classes(below(2) ? shape : narrowed(shape)),
                one_of({Dtype::F16, Dtype::BF16, Dtype::F32, Dtype::F64, Dtype::I64}));
  weights.fill(5, false);
  const bool weighted = below(4), real = weighted && is_float(weights.dtype);
  const Array out(with_classes(narrowed(shape)), real ? weights.dtype : one_of({Dtype::I64, Dtype::F32}), true),
      twin = out.twin();
  OneHotSumJob job = {rule,
                      indices.operand(),
                      weighted ? weights.operand() : Operand{},
                      out.operand(),
                      weighted ? weights.strides.back() : 0,
                      out.strides.back(),
                      real ? Dtype::F64 : Dtype::I64,
                      plan_for(shape, {&indices, weighted ? &weights : nullptr, nullptr, &out, nullptr})};
  job.out.summed = true;
  OneHotSumJob other = job;
  other.out.data = twin.data();
  const double slack = real ? job.plan.size() * 0x1p-40 : 0;
  cpu::one_hot_sum(job);
  cuda::one_hot_sum(other);
  expect_same(out, twin, real, slack);
}

}  // namespace torchext::testing
