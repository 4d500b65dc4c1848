#pragma once

#include "core/functor.h"

namespace torchext {

template <bool kLargest>
struct Extremum : Functor {
  static constexpr FunctorId kId = kLargest ? FunctorId::Maximum : FunctorId::Minimum;
  using Compute = Numbers;
  static constexpr bool kTakesCodes = true;
  static constexpr bool kFiniteSlopes = true;

  template <class V>
  static TX_INLINE Mask<V> beats(V a, V b) {
    return kLargest ? a > b : a < b;
  }

  template <class V>
  TX_INLINE V value(V a, V b) const {
    const V winner = select(beats(a, b), a, b);
    if constexpr (Real<V>) {
      // The two orders differ only where zeros of both signs meet, or a NaN is present. Joining their bits gives -0 or
      // a NaN there, and -0 minus -0 is +0.
      const Unsigned<V> one = bits(winner), other = bits(select(beats(b, a), b, a));
      return kLargest ? bit_cast<V>(one | other) - bit_cast<V>(one ^ other) : bit_cast<V>(one | other);
    } else {
      return winner;
    }
  }

  template <class V>
  TX_INLINE Pair<V> gradients(V g, V a, V b) const {
    const auto share = [&](float fraction) TX_LAMBDA {
      const V factor = splat<V>(fraction);
      return select(factor == 0, V{}, g * factor);
    };
    return {select(beats(a, b), g, select(beats(b, a), V{}, share(settings.tie_share))),
            select(beats(b, a), g, select(beats(a, b), V{}, share(1 - settings.tie_share)))};
  }
};

using ExtremumFunctors = Types<Extremum<true>, Extremum<false>>;

}  // namespace torchext
