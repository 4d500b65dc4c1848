#pragma once

// The arithmetic of loading and storing.

#include "core/map_job.h"

namespace torchext {

// As `Tensor.to` casts: a float reaches a narrow or unsigned integer through a wider signed one.
template <class To, class From>
TX_INLINE To cast(From x) {
  if constexpr (Real<From> && !Real<To> && sizeof(To) < 8 && !std::is_same_v<To, int32_t>) {
    return static_cast<To>(static_cast<std::conditional_t<sizeof(To) == 4, int64_t, int32_t>>(x));
  } else {
    return static_cast<To>(x);
  }
}

// Marks an inexact result in its last bit, so that rounding it to a half type equals rounding x itself. It keeps 13
// bits, which a float holds even at bfloat16's smallest subnormal.
TX_INLINE float round_to_odd(double x) {
  constexpr uint64_t kDropped = (uint64_t{1} << 40) - 1;
  return static_cast<float>(bit_cast<double>((bits(x) | ((bits(x) & kDropped) + kDropped)) & ~kDropped));
}

template <class V>
struct Affine {
  V scale, shift;

  // Adding -0 changes nothing, not even the sign of a zero.
  TX_INLINE explicit Affine(const Operand& operand)
      : scale(splat<V>(operand.scale)), shift(splat<V>(operand.shift == 0 ? -0.0 : operand.shift)) {}

  TX_INLINE V operator()(V x) const { return x * scale + shift; }
};

TX_INLINE constexpr float lowest_code(Dtype codes) { return codes == Dtype::I8 ? -128 : 0; }

}  // namespace torchext
