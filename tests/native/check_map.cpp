#include <optional>

#include "cpu/drivers.h"
#include "cpu/kernels.h"
#include "cuda/drivers.h"
#include "harness.h"

namespace torchext::testing {
namespace {

// Any functor, direction and compute type that has a kernel.
MapJob random_job() {
  for (MapJob job;;) {
    job.functor = static_cast<FunctorId>(below(kFunctors));
    job.backward = below(2);
    job.compute = job.result = job.terms = static_cast<Dtype>(below(kDtypes));
    job.settings.tie_share = one_of({0.0f, 0.5f, 1.0f});
    const bool in_reorders_only = job.functor == FunctorId::Quantize || job.functor == FunctorId::Dequantize;
    if (!in_reorders_only && cpu::kernels().loops(job.backward, job.functor, job.compute).cost) return job;
  }
}

Dtype input_dtype(Dtype compute) {
  if (compute == Dtype::I128) return one_of({Dtype::U64, Dtype::I64});
  if (below(2)) return compute;
  return is_float(compute)       ? one_of({Dtype::F16, Dtype::BF16, Dtype::F32, Dtype::U8, Dtype::I8, Dtype::I32})
         : compute == Dtype::I64 ? one_of({Dtype::Bool, Dtype::U8, Dtype::I8, Dtype::I16, Dtype::I32})
                                 : Dtype::Bool;
}

}  // namespace

void check_map() {
  MapJob job = random_job();
  const cpu::TileLoops& loops = cpu::kernels().loops(job.backward, job.functor, job.compute);
  const Shape shape = random_shape(4, one_of({300, 5'000, 100'000}));
  const bool real = is_float(job.compute), two_results = loops.by_sinks[cpu::kStore][cpu::kStore];
  // Sums are compared only where their terms are bounded.
  const bool sums =
      below(2) && (!real || job.functor <= FunctorId::Multiply || loops.byte_result || job.functor >= FunctorId::Exp) &&
      job.functor != FunctorId::Log;
  if (job.compute == Dtype::I128) job.result = Dtype::U64;
  if (loops.byte_result) job.result = Dtype::Bool;
  job.terms = loops.byte_result ? Dtype::F32 : real ? job.compute : Dtype::I64;

  std::optional<Array> arrays[kSlots], twins[kSlots];
  const Array* used[kSlots] = {};
  const int skipped = job.backward && two_results ? one_of({0, 0, +kOut, +kSecondOut}) : two_results ? 0 : kSecondOut;
  for (int slot = 0; slot < kSlots; ++slot) {
    if (slot >= kOut && slot == skipped) continue;
    const bool input = slot < kInputs, summed = !input && sums && below(4);
    const Dtype output = real     ? one_of({job.compute, Dtype::F16, Dtype::BF16, Dtype::F64})
                         : summed ? Dtype::I64
                                  : job.result;
    Array& array = arrays[slot].emplace((input && below(2)) || summed ? narrowed(shape) : shape,
                                        input                                      ? input_dtype(job.compute)
                                        : loops.byte_result && below(2) && !summed ? Dtype::Bool
                                                                                   : output);
    if (input) array.fill(3, !sums || !real);
    used[slot] = &array;
    Operand& operand = job.operands[slot] = array.operand();
    operand.summed = summed;
    if (input && array.count() == 1) operand.number = below(2);
    if (input && job.compute == Dtype::F32 && below(4) == 0 && job.functor != FunctorId::Exp) {
      operand.transform = size_of(array.dtype) == 1 ? Transform::Codes : one_of({Transform::Affine, Transform::Divide});
      operand.scale = operand.transform == Transform::Codes ? 0.01 : 0.75, operand.shift = 1;
    }
    if (!input && !summed && job.backward && below(4) == 0) operand.transform = Transform::Affine, operand.scale = 0.75;
    if (summed && is_float(array.dtype) && below(2)) operand.transform = Transform::Divide, operand.scale = 3;
  }
  job.plan = plan_for(shape, used);

  MapJob other = job;
  for (int slot = kOut; slot < kSlots; ++slot) {
    if (arrays[slot]) other.operands[slot].data = twins[slot].emplace(arrays[slot]->twin()).data();
  }
  const int64_t size = job.plan.size();
  cpu::map(job);
  cuda::map(other);
  for (int slot = kOut; slot < kSlots; ++slot) {
    if (!arrays[slot]) continue;
    // The CPU adds 16 terms at a time in the compute type.
    const double rounding = job.compute == Dtype::F32 ? 0x1p-23 : 0x1p-52;
    const double terms = static_cast<double>(size) / other.plan.footprint(slot);
    double largest = 0;
    for (int input = 0; input < kInputs; ++input) {
      for (int64_t i = 0; i < arrays[input]->count(); ++i)
        largest = std::max(largest, std::abs(arrays[input]->value(i)));
    }
    const bool summed = job.operands[slot].summed;
    expect_same(*arrays[slot], *twins[slot], summed,
                summed && real ? terms * rounding * 16 * (largest + 3) * (largest + 3) : 0);
  }
}

}  // namespace torchext::testing
