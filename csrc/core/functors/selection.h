#pragma once

// Functors that pass values on unchanged, for copies and sums.

#include "core/functor.h"

namespace torchext {

struct Identity : Functor {
  static constexpr FunctorId kId = FunctorId::Identity;
  using Compute = Floats::And<int64_t>;
  static constexpr bool kFiniteSlopes = true;
  static constexpr bool kSecondGradient = false;

  template <class V>
  TX_INLINE V value(V a, V) const {
    return a;
  }
  template <class V>
  TX_INLINE Pair<V> gradients(V g, V, V) const {
    return {g, V{}};
  }
};

// Sorts a weight by whether its class is the labelled one. Labels are as core/labels.h resolves them.
struct HotAndRest : Functor {
  static constexpr FunctorId kId = FunctorId::HotAndRest;

  template <class V>
  TX_INLINE Pair<V> value(V weight, V label, V own_class) const {
    return {select(label == own_class, weight, V{}), select((label != own_class) & (label >= -1), weight, V{})};
  }
};

using SelectionFunctors = Types<Identity, HotAndRest>;

}  // namespace torchext
