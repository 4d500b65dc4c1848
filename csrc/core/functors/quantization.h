#pragma once

#include "core/functor.h"
#include "core/math/floats.h"

namespace torchext {

struct Quantize : Functor {
  static constexpr FunctorId kId = FunctorId::Quantize;
  using Compute = Types<float>;
  static constexpr bool kByteResult = true;

  // The code is in the low byte of the result. Saturating first keeps the rounding exact.
  template <class V>
  TX_INLINE Unsigned<V> value(V x, V inverse_scale, V zero_point) const {
    const V lowest = splat<V>(settings.lowest_code) - zero_point;
    const V highest = lowest + 255;
    V steps = x * inverse_scale;
    steps = select(steps == steps, steps, V{});
    steps = select(steps > lowest, steps, lowest);
    steps = select(steps < highest, steps, highest);
    return bits(steps + Ieee<V>::kRounder + zero_point);
  }
};

struct Dequantize : Functor {
  static constexpr FunctorId kId = FunctorId::Dequantize;
  using Compute = Types<float>;

  template <class V>
  TX_INLINE V value(V code, V scale, V zero_point) const {
    return (code - zero_point) * scale;
  }
};

using QuantizationFunctors = Types<Quantize, Dequantize>;

}  // namespace torchext
