#pragma once

// The anatomy of IEEE floats, in the functors' vocabulary.

#include "core/vocabulary.h"

namespace torchext {

template <class V>
struct Ieee {
  using T = Element<V>;
  using Bits = Element<Unsigned<V>>;
  static constexpr bool kSingle = sizeof(T) == 4;
  static constexpr int kFraction = kSingle ? 23 : 52;
  static constexpr int kBias = kSingle ? 127 : 1023;
  static constexpr Bits kSign = Bits{1} << (8 * sizeof(T) - 1);
  static constexpr Bits kOne = Bits{kBias} << kFraction;
  static constexpr T kSmallestNormal = kSingle ? 0x1p-126 : 0x1p-1022;
  static constexpr T kInfinity = __builtin_huge_val();
  static constexpr T kNan = __builtin_nan("");
  // Adding this rounds a small number to an integer, half to even, and leaves it in the low bits.
  static constexpr T kRounder = kSingle ? 0x1.8p23 : 0x1.8p52;
};

template <Real V>
TX_INLINE V magnitude(V x) {
  return bit_cast<V>(bits(x) & ~Ieee<V>::kSign);
}

template <Real V>
TX_INLINE V flip_sign(V x, V by) {
  return bit_cast<V>(bits(x) ^ (bits(by) & Ieee<V>::kSign));
}

template <Real V>
TX_INLINE Mask<V> is_finite(V x) {
  return magnitude(x) < Ieee<V>::kInfinity;
}

template <Real V>
TX_INLINE Mask<V> is_positive_normal(V x) {
  using F = Ieee<V>;
  constexpr typename F::Bits lowest = typename F::Bits{1} << F::kFraction;
  return bits(x) - lowest < 2 * F::kOne;
}

template <Real V>
TX_INLINE Mask<V> is_normal(V x) {
  return is_positive_normal(magnitude(x));
}

// Exact for small integers, and needs no 64-bit conversion, which AVX2 lacks.
template <Real V>
TX_INLINE V to_real(Signed<V> n) {
  return bit_cast<V>(bits(n) + bits(splat<V>(Ieee<V>::kRounder))) - Ieee<V>::kRounder;
}

// The bits of |x|, where a subnormal is normalised and its exponent field goes below zero.
template <Real V>
TX_INLINE Unsigned<V> normalised_bits(V x) {
  using F = Ieee<V>;
  constexpr typename F::Bits shift = F::kFraction;
  const V size = magnitude(x);
  const V lifted = size * static_cast<Element<V>>(typename F::Bits{1} << shift);
  return select(size < F::kSmallestNormal, bits(lifted) - (shift << shift), bits(size));
}

// mantissa * 2^exponent: a number that cannot overflow or underflow on the way.
template <Real V>
struct Scaled {
  V mantissa;
  Signed<V> exponent;

  // Zero, infinity and NaN stay in the mantissa.
  static TX_INLINE Scaled of(V x) {
    using F = Ieee<V>;
    const Unsigned<V> whole = normalised_bits(x);
    const Signed<V> exponent = (bit_cast<Signed<V>>(whole) >> F::kFraction) - F::kBias;
    const V mantissa = flip_sign(bit_cast<V>(whole - (bits(exponent) << F::kFraction)), x);
    const Mask<V> ordinary = is_finite(x) & (x != 0);
    return {select(ordinary, mantissa, x), select(ordinary, exponent, Signed<V>{})};
  }

  TX_INLINE Scaled operator*(Scaled other) const { return {mantissa * other.mantissa, exponent + other.exponent}; }
  TX_INLINE Scaled operator/(Scaled other) const { return {mantissa / other.mantissa, exponent - other.exponent}; }

  TX_INLINE V value() const {
    using F = Ieee<V>;
    const Signed<V> limit = splat<Signed<V>>(2 * F::kBias - 2);
    const Signed<V> n = select(exponent > limit, limit, select(exponent < -limit, -limit, exponent));
    const Signed<V> half = n >> 1;
    return mantissa * bit_cast<V>(bits(half + F::kBias) << F::kFraction) *
           bit_cast<V>(bits(n - half + F::kBias) << F::kFraction);
  }

  // The same, for a value that is known to be normal.
  TX_INLINE V normal_value() const { return bit_cast<V>(bits(mantissa) + (bits(exponent) << Ieee<V>::kFraction)); }
};

}  // namespace torchext
