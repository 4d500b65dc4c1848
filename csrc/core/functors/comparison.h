#pragma once

// `gt` and `ge` are `lt` and `le` with their operands swapped.

#include "core/functor.h"

namespace torchext {

template <FunctorId kWhich>
struct Comparison : Functor {
  static constexpr FunctorId kId = kWhich;
  using Compute = Numbers;
  static constexpr bool kTakesCodes = true;
  static constexpr bool kByteResult = true;

  template <class V>
  TX_INLINE Mask<V> value(V a, V b) const {
    if constexpr (kId == FunctorId::Equal) return a == b;
    if constexpr (kId == FunctorId::NotEqual) return a != b;
    if constexpr (kId == FunctorId::Less) return a < b;
    if constexpr (kId == FunctorId::LessEqual) return a <= b;
  }
};

using ComparisonFunctors = Types<Comparison<FunctorId::Equal>, Comparison<FunctorId::NotEqual>,
                                 Comparison<FunctorId::Less>, Comparison<FunctorId::LessEqual>>;

}  // namespace torchext
