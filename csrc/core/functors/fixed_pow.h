#pragma once

// Powers that need no logarithm. Each is within 1 ULP, so those that round twice add back the first rounding's error.
// Gradients take the upstream first, so that nothing overflows unless the result does.

#include "core/functor.h"
#include "core/math/floats.h"

namespace torchext {

template <FunctorId kWhich>
struct FixedPow : Functor {
  static constexpr FunctorId kId = kWhich;
  static constexpr bool kSecondGradient = false;

  // A correction is NaN at zeros and infinities, where the estimate is already exact.
  template <class V>
  static TX_INLINE V corrected(V estimate, V refined) {
    return select(is_finite(estimate) & (estimate != 0), refined, estimate);
  }
};

struct One : FixedPow<FunctorId::One> {
  template <class V>
  TX_INLINE V value(V, V) const {
    return splat<V>(1);
  }
  template <class V>
  TX_INLINE Pair<V> gradients(V, V, V) const {
    return {V{}, V{}};
  }
};

struct Square : FixedPow<FunctorId::Square> {
  template <class V>
  TX_INLINE V value(V a, V) const {
    return a * a;
  }
  template <class V>
  TX_INLINE Pair<V> gradients(V g, V a, V) const {
    return {g * a * 2, V{}};
  }
};

struct Cube : FixedPow<FunctorId::Cube> {
  template <class V>
  TX_INLINE V value(V a, V) const {
    const V square = a * a;
    return corrected(square * a, fma(square, a, fma(a, a, -square) * a));
  }
  template <class V>
  TX_INLINE Pair<V> gradients(V g, V a, V) const {
    return {g * a * a * 3, V{}};
  }
};

struct Fourth : FixedPow<FunctorId::Fourth> {
  static constexpr int kCost = 2;

  template <class V>
  TX_INLINE V value(V a, V) const {
    const V square = a * a;
    return corrected(square * square, fma(square, square, fma(a, a, -square) * 2 * square));
  }
  template <class V>
  TX_INLINE Pair<V> gradients(V g, V a, V) const {
    return {g * a * a * a * 4, V{}};
  }
};

struct Sqrt : FixedPow<FunctorId::Sqrt> {
  static constexpr int kCost = 2;

  // Unlike sqrt, pow gives +0 for -0 and +infinity for -infinity.
  template <class V>
  static TX_INLINE V root(V a) {
    return sqrt(select(a == -Ieee<V>::kInfinity, -a, a + 0));
  }

  template <class V>
  TX_INLINE V value(V a, V) const {
    return root(a);
  }
  template <class V>
  TX_INLINE Pair<V> gradients(V g, V a, V) const {
    return {g / (root(a) * 2), V{}};
  }
};

struct Reciprocal : FixedPow<FunctorId::Reciprocal> {
  template <class V>
  TX_INLINE V value(V a, V) const {
    return 1 / a;
  }
  template <class V>
  TX_INLINE Pair<V> gradients(V g, V a, V) const {
    return {-g / a / a, V{}};
  }
};

struct InverseSqrt : FixedPow<FunctorId::InverseSqrt> {
  static constexpr int kCost = 2;

  template <class V>
  TX_INLINE V value(V a, V) const {
    const V y = 1 / Sqrt::root(a);
    const V root = a * y;
    const V residual = fma(-fma(a, y, -root), y, fma(-root, y, splat<V>(1)));  // 1 - a*y*y
    return corrected(y, fma(y * Element<V>(0.5), residual, y));
  }
  template <class V>
  TX_INLINE Pair<V> gradients(V g, V a, V) const {
    return {g / (Sqrt::root(a) * -2) / magnitude(a), V{}};
  }
};

struct InverseSquare : FixedPow<FunctorId::InverseSquare> {
  static constexpr int kCost = 2;

  template <class V>
  TX_INLINE V value(V a, V) const {
    const V y = 1 / a;
    return corrected(y * y, fma(y, y, fma(-a, y, splat<V>(1)) * 2 * y * y));
  }
  template <class V>
  TX_INLINE Pair<V> gradients(V g, V a, V) const {
    return {g / a / a / a * -2, V{}};
  }
};

using FixedPowFunctors = Types<One, Square, Cube, Fourth, Sqrt, Reciprocal, InverseSqrt, InverseSquare>;

}  // namespace torchext
