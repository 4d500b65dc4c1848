#pragma once

#include "core/functor.h"
#include "core/math/floats.h"

namespace torchext {

// Higher derivatives multiply with this, for its zero rule.
struct Multiply : Functor {
  static constexpr FunctorId kId = FunctorId::Multiply;
  static constexpr int kCost = 2;

  template <class V>
  TX_INLINE V value(V a, V b) const {
    return a * b;
  }
  template <class V>
  TX_INLINE Pair<V> gradients(V g, V a, V b) const {
    return {g * b, g * a};
  }
};

struct Divide : Functor {
  static constexpr FunctorId kId = FunctorId::Divide;
  using Widened = float;

  template <class V>
  TX_INLINE V value(V a, V b) const {
    return a / b;
  }

  // -g*a/b^2 is the product of two quotients. Where one of them leaves the normal range, the other goes first. Where
  // both do, g*a does.
  template <class V>
  TX_INLINE Pair<V> gradients(V g, V a, V b) const {
    const V first = g / b;
    const V ratio = a / b;
    V second = first * ratio;
    const Mask<V> ratio_lost = (!is_normal(ratio)) & (a != 0);
    const Mask<V> first_lost = (!is_normal(first)) & (g != 0);
    const Mask<V> lost = ratio_lost | first_lost;
    if (TX_RARELY(any(lost))) {
      const Mask<V> both_lost = ratio_lost & first_lost & is_finite(b) & (b != 0);
      second = select(lost, select(both_lost, g * a / b, select(ratio_lost, first * a, ratio * g)) / b, second);
    }
    return {first, -second};
  }
};

template <bool kFloor>
struct DivideRounded : Functor {
  static constexpr FunctorId kId = kFloor ? FunctorId::DivideFloor : FunctorId::DivideTrunc;
  using Compute = WideIntegers::And<float, double>;
  static constexpr int kCost = 4;
  static constexpr bool kFiniteSlopes = true;

  template <Real V>
  TX_INLINE V value(V a, V b) const {
    if constexpr (kFloor) {
      // The quotient may have been rounded up to a whole number; the exact remainder then has the wrong sign.
      const V whole = floor(a / b);
      const V remainder = select(whole == 0, a, fma(-whole, b, a));
      const Mask<V> above = (flip_sign(remainder, b) < 0) & (magnitude(whole) < Ieee<V>::kRounder / Element<V>(0.75));
      return select(is_finite(a) | (b == 0), select(above, whole - 1, whole), splat<V>(Ieee<V>::kNan));
    } else {
      return trunc(a / b);
    }
  }

  // Zero divisors were refused before the loop, so a zero here is padding.
  template <class V>
  TX_INLINE V value(V a, V b) const {
    if constexpr (SignedInteger<V>) {
      const V truncated = quotient(a, select((b == 0) | (b == -1), splat<V>(1), b));
      const V result = select(b == -1, bit_cast<V>(-bits(a)), truncated);
      if constexpr (!kFloor) return result;
      return select((bits(result) * bits(b) != bits(a)) & ((a ^ b) < 0), bit_cast<V>(bits(result) - 1), result);
    } else {
      return quotient(a, select(b == 0, splat<V>(1), b));
    }
  }

  template <class V>
  TX_INLINE Pair<V> gradients(V, V, V) const {
    return {V{}, V{}};
  }
};

using DivisionFunctors = Types<Multiply, Divide, DivideRounded<false>, DivideRounded<true>>;

}  // namespace torchext
