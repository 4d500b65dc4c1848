#pragma once

// What a back end needs to run a functor over a plan, and to sum its results.

#include "core/functor.h"
#include "core/plan.h"

namespace torchext {

// Applied to an input after it is loaded, or to an output before it is stored.
enum class Transform : uint8_t {
  None,
  Affine,  // x * scale + shift, rounded twice
  Divide,  // x / scale
  Codes,   // 8-bit codes with that scale, and the shift as their zero point
};

struct Operand {
  char* data = nullptr;  // null if the slot is unused
  Dtype dtype = Dtype::F32;
  Transform transform = Transform::None;
  bool summed = false;  // an output that receives the sum along its axes of stride 0
  bool number = false;  // one element in the host's memory, whatever the device
  double scale = 1;
  double shift = 0;
};

struct MapJob {
  FunctorId functor = FunctorId::Identity;
  bool backward = false;  // then slot kC is the upstream, and the outputs are the gradients of kA and kB
  Settings settings;
  Dtype compute = Dtype::F32;  // inputs are converted to this
  Dtype result = Dtype::F32;   // results are converted to this first, so that narrow integers wrap
  Dtype terms = Dtype::F32;    // and to this before they are summed: F32, F64 or I64
  Operand operands[kSlots];
  Plan plan;  // not empty

  // The same job without its other output.
  MapJob with_only(int output) const {
    MapJob job = *this;
    const int other = output == kOut ? kSecondOut : kOut;
    job.operands[other] = {};
    for (int d = 0; d < plan.rank; ++d) job.plan.axes[d].stride[other] = 0;
    return job;
  }
};

// Sums are carried in this type.
constexpr Dtype total_dtype(Dtype terms) { return terms == Dtype::I64 ? Dtype::I64 : Dtype::F64; }

}  // namespace torchext
