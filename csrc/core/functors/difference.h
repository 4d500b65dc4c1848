#pragma once

#include "core/functor.h"
#include "core/math/floats.h"

namespace torchext {

struct SquaredDifference : Functor {
  static constexpr FunctorId kId = FunctorId::SquaredDifference;
  static constexpr bool kTakesCodes = true;
  using Compute = Floats::And<int64_t>;
  using Widened = int64_t;

  template <class V>
  TX_INLINE V value(V a, V b) const {
    if constexpr (Real<V>) {
      return (a - b) * (a - b);
    } else {
      return bit_cast<V>((bits(a) - bits(b)) * (bits(a) - bits(b)));
    }
  }

  template <class V>
  TX_INLINE Pair<V> gradients(V g, V a, V b) const {
    const V half = g * (a - b);
    return {half * 2, half * -2};
  }
};

struct AbsDifference : Functor {
  static constexpr FunctorId kId = FunctorId::AbsDifference;
  using Compute = Floats::And<int64_t>;
  using Widened = int64_t;
  static constexpr bool kFiniteSlopes = true;

  template <class V>
  TX_INLINE V value(V a, V b) const {
    if constexpr (Real<V>) {
      return magnitude(a - b);
    } else {
      const Unsigned<V> difference = bits(a) - bits(b);
      return bit_cast<V>(select(bit_cast<V>(difference) < 0, -difference, difference));
    }
  }

  template <class V>
  TX_INLINE Pair<V> gradients(V g, V a, V b) const {
    const V first = select(a > b, g, select(a < b, -g, V{}));
    return {first, V{} - first};
  }
};

using DifferenceFunctors = Types<SquaredDifference, AbsDifference>;

}  // namespace torchext
