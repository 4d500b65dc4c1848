// Turns an elementwise call into a job for a back end.

#include <numeric>

#include "ops/backend.h"
#include "ops/elementwise.h"
#include "ops/numbers.h"

namespace torchext::ops {
namespace {

// The job's functor and inputs.
class Launch {
 public:
  Launch(const Elementwise& call, c10::IntArrayRef shape) : call_(call), shape_(shape), plan_(job.plan, shape) {
    job.functor = call.row.functor;
    job.settings.tie_share = call.row.tie_share;
    job.compute = job.result = job.terms = call.compute;
    Scalar number = call.number ? call.rounded_number() : Scalar(1);
    swapped_ = call.row.swaps;
    if (call.number && is_float(call.compute)) choose_functor(number);

    for (int i = 0; i < 2; ++i) {
      Operand& operand = job.operands[slot_of(i)];
      if (const Tensor* input = call.tensors[i]) {
        if (call.rounds_operands() && input->scalar_type() != call.common) input = &(rounded_ = input->to(call.common));
        attach(slot_of(i), *input);
      } else if (call.number || job.functor == FunctorId::Log) {
        number_.set(number, call.compute);
        operand = {.data = number_.bytes, .dtype = call.compute, .number = true};
      }
    }
    if (call.scale != 1 || call.shift != 0) transform(slot_of(0), Transform::Affine, call.scale, call.shift);
  }

  int slot_of(int operand) const { return operand ^ swapped_; }

  Operand& attach(int slot, const Tensor& t, const AxisFlags* dropped = nullptr) {
    plan_.attach(slot, loop_strides(t, shape_.size(), dropped));
    Operand& operand = job.operands[slot] = operand_of(t);
    operand.number = is_number(t);
    return operand;
  }

  // The output of the forward pass, or the upstream of the backward.
  Operand& attach_result(int slot, const Tensor& t) {
    Operand& operand = attach(slot, t, call_.sums && !call_.keepdim ? &call_.summed : nullptr);
    if (call_.mean) {
      int64_t count = 1;
      for (size_t d = 0; d < shape_.size(); ++d) count *= call_.summed[d] ? shape_[d] : 1;
      transform(slot, Transform::Divide, count, 0);
    }
    return operand;
  }

  void transform(int slot, Transform kind, double scale, double shift) {
    Operand& operand = job.operands[slot];
    operand.transform = kind, operand.scale = scale, operand.shift = shift;
  }

  MapJob job;

 private:
  void choose_functor(Scalar& number) {
    const double value = number.toDouble();
    if (job.functor == FunctorId::Exp) {
      job.functor = FunctorId::Pow;
      swapped_ = true;
    } else if (job.functor == FunctorId::Log) {
      number = static_cast<double>(1 / std::log(static_cast<long double>(value)));
    } else if (job.functor == FunctorId::Pow && call_.tensors[0]) {
      for (const FixedExponent& fixed : kFixedExponents) {
        if (value == fixed.exponent) job.functor = fixed.functor;
      }
    }
  }

  const Elementwise& call_;
  c10::IntArrayRef shape_;
  PlanBuilder plan_;
  bool swapped_;
  Number number_;
  Tensor rounded_;
};

bool holds_zero(const Tensor& t) {
  constexpr int64_t kWorthThreads = 16 << 10;
  bool found = false;
  if (t.numel() < kWorthThreads && t.is_non_overlapping_and_dense() &&
      Integers::visit(operand_of(t).dtype, [&]<class T>() { found = std::ranges::count(elements_of<T>(t), T{}); })) {
    return found;
  }
  Dims<int64_t> all(t.dim());
  std::iota(all.begin(), all.end(), 0);
  const MaybeTensor operand = t;
  const std::optional<Scalar> zero = 0;
  const Elementwise count("eq", operand, {}, zero, {}, c10::IntArrayRef(all), false, false, 1, 0);
  const Tensor total = allocate(count.output(t.sizes()), at::kCPU);
  run_elementwise(count, t.sizes(), total);
  return elements_of<int64_t>(total)[0];
}

void check_divisor(const Elementwise& call) {
  const Tensor* divisor = call.tensors[1];
  TORCH_CHECK(divisor ? !divisor->is_cpu() || !holds_zero(*divisor) : whole_value(*call.number) != 0,
              "ZeroDivisionError: ", call.function, ": b holds a zero, and integers cannot be divided by it");
}

}  // namespace

void run_elementwise(const Elementwise& call, c10::IntArrayRef shape, const Tensor& out) {
  if (std::ranges::count(shape, 0)) {
    if (out.numel()) out.fill_(call.mean ? NAN : 0);
    return;
  }
  const bool divides = call.row.functor == FunctorId::DivideFloor || call.row.functor == FunctorId::DivideTrunc;
  if (divides && !is_float(call.compute)) check_divisor(call);

  Launch launch(call, shape);
  MapJob& job = launch.job;
  Operand& output = launch.attach_result(kOut, out);
  const Dtype result = *kernel_dtype(call.result);
  output.summed = call.sums && (call.mean || job.plan.size() > out.numel() || output.dtype != result);
  if (!call.sums || !is_float(result)) job.result = result;
  if (output.summed) {
    // Floats count the results of comparisons exactly, and faster than int64 does.
    job.terms = result == Dtype::Bool                                                         ? Dtype::F32
                : output.dtype == Dtype::F64 || (is_float(output.dtype) && !is_float(result)) ? Dtype::F64
                : is_float(result)                                                            ? call.compute
                                                                                              : Dtype::I64;
  }
  Backend(out.device())->map(job);
}

std::vector<Tensor> run_elementwise_backward(const Elementwise& call, const Tensor& grad, int64_t needs) {
  const Dims<int64_t> shape = call.check_backward<int64_t>(grad, needs);
  const c10::Device device = call.device();
  TORCH_CHECK(grad.device() == device, call.function, ": grad is on ", grad.device(), ", but must be on ", device);
  std::vector<Tensor> gradients;
  gradients.reserve(2);
  for (int i = 0; i < 2; ++i) {
    if (needs >> i & 1) gradients.push_back(allocate(call.gradient<int64_t>(i), device));
  }
  if (std::ranges::count(shape, 0)) {
    for (Tensor& gradient : gradients) gradient.zero_();
    return gradients;
  }

  Launch launch(call, shape);
  MapJob& job = launch.job;
  job.backward = true;
  launch.attach_result(kC, grad);
  for (int i = 0, next = 0; i < 2; ++i) {
    if (!(needs >> i & 1)) continue;
    const Tensor& gradient = gradients[next++];
    launch.attach(kOut + launch.slot_of(i), gradient).summed = job.plan.size() > gradient.numel();
    if (call.scale != 1) launch.transform(kOut + launch.slot_of(i), Transform::Affine, call.scale, 0);
  }
  Backend(device)->map(job);
  return gradients;
}

}  // namespace torchext::ops
