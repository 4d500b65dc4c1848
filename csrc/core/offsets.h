#pragma once

// Note [Reduction offsets]
// An index has one offset for each operand. For a full tensor that is its ordinary offset; for a summed output, whose
// stride is 0 along the summed axes, it is the offset once those axes are dropped. Offsets are 64-bit, and move once
// for each run of elements.

#include "core/plan.h"

namespace torchext {

class Odometer {
 public:
  // Starts at the given step of the walk.
  explicit Odometer(const Plan& plan, int64_t position = 0) : plan_(plan) {
    for (int d = 0; d < plan.rank; ++d) {
      index_[d] = 0;
      if (position == 0) continue;
      index_[d] = position % plan.axes[d].extent;
      position /= plan.axes[d].extent;
      shift(d, index_[d]);
    }
  }

  int64_t index(int axis) const { return index_[axis]; }
  int64_t offset(int slot) const { return offset_[slot]; }

  // Steps to the next index, and says whether there was one.
  bool next() {
    for (int d = 0; d < plan_.rank; ++d) {
      if (index_[d] + 1 < plan_.axes[d].extent) {
        ++index_[d];
        shift(d, 1);
        return true;
      }
      shift(d, -index_[d]);
      index_[d] = 0;
    }
    return false;
  }

  // For a walk over `whole.boxes(box)`: cuts `part`, a copy of `whole`, to the current box.
  void clip(const Plan& whole, const int64_t* box, Plan& part) const {
    for (int d = 0; d < whole.rank; ++d)
      part.axes[d].extent = lesser(box[d], whole.axes[d].extent - index_[d] * box[d]);
  }

 private:
  void shift(int axis, int64_t steps) {
    for (int slot = 0; slot < kSlots; ++slot) offset_[slot] += steps * plan_.axes[axis].stride[slot];
  }

  const Plan& plan_;
  int64_t index_[kMaxRank];
  int64_t offset_[kSlots] = {};
};

}  // namespace torchext
