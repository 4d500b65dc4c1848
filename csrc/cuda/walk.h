#pragma once

// From a thread's number to its offsets: the random-access form of Note [Reduction offsets].

#include <stdexcept>

#include "core/plan.h"

namespace torchext::cuda {

// Division by a multiplication and a shift, for numbers below 2^31.
class Divider {
 public:
  Divider() = default;
  explicit Divider(int64_t divisor) : divisor_(divisor) {
    if (divisor > INT32_MAX) return;
    while ((int64_t{1} << shift_) < divisor) ++shift_;
    multiplier_ = (((int64_t{1} << shift_) - divisor) << 32) / divisor + 1;
  }

  TX_INLINE int64_t divisor() const { return divisor_; }
  TX_INLINE uint32_t quotient(uint32_t n) const {
    return (static_cast<uint32_t>(uint64_t{n} * multiplier_ >> 32) + n) >> shift_;
  }
  TX_INLINE uint64_t quotient(uint64_t n) const {
    return (n | divisor_) >> 31 ? n / divisor_ : quotient(static_cast<uint32_t>(n));
  }

 private:
  int64_t divisor_ = 1;
  uint32_t multiplier_ = 1, shift_ = 0;
};

struct Place {
  int64_t offset[kSlots] = {};
  int64_t first_index = 0;  // along the walk's first axis
};

// The axes of a plan that a number is spread over.
class Walk {
 public:
  static constexpr int kMostAxes = 20;

  // Steps `step` elements at a time along the axis.
  void add(const Axis& axis, int64_t step = 1) {
    if (rank_ == kMostAxes)
      throw std::runtime_error("torchext: on CUDA, operands may have at most 20 axes that do not merge");
    const int64_t steps = ceil_div(axis.extent, step);
    axes_[rank_].extent = Divider(steps);
    for (int slot = 0; slot < kSlots; ++slot) {
      axes_[rank_].stride[slot] = axis.stride[slot] * step;
      reach_ += (steps - 1) * axis.stride[slot] * step;
    }
    size_ *= steps;
    ++rank_;
  }

  TX_INLINE int64_t size() const { return size_; }

  TX_INLINE Place locate(int64_t position) const {
    return (size_ | reach_) >> 31 ? locate_as<uint64_t>(position) : locate_as<uint32_t>(position);
  }

 private:
  template <class Index>
  TX_INLINE Place locate_as(Index position) const {
    Index offset[kSlots] = {}, first = 0;
    for (int d = 0; d < rank_; ++d) {
      const Index outer = axes_[d].extent.quotient(position);
      const Index index = position - outer * static_cast<Index>(axes_[d].extent.divisor());
      TX_UNROLL for (int slot = 0; slot < kSlots; ++slot) offset[slot] +=
          index * static_cast<Index>(axes_[d].stride[slot]);
      if (d == 0) first = index;
      position = outer;
    }
    Place place;
    TX_UNROLL for (int slot = 0; slot < kSlots; ++slot) place.offset[slot] = offset[slot];
    place.first_index = first;
    return place;
  }

  int rank_ = 0;
  int64_t size_ = 1, reach_ = 0;
  struct {
    Divider extent;
    int64_t stride[kSlots];
  } axes_[kMostAxes];
};

// Whether every step of a slot, from axis `first` on, keeps its address a multiple of `bytes`.
inline bool is_aligned(const char* data, const Plan& plan, int slot, int first, int64_t bytes) {
  int64_t all = reinterpret_cast<intptr_t>(data);
  for (int d = first; d < plan.rank; ++d) all |= plan.axes[d].stride[slot];
  return all % bytes == 0;
}

}  // namespace torchext::cuda
