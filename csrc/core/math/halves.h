#pragma once

// float16 and bfloat16 in software, as the low bits of 32-bit lanes. Both round to nearest, ties to even.

#include "core/math/floats.h"

namespace torchext {

struct BFloat16 {
  template <Real V>
  static TX_INLINE V decode(Unsigned<V> x) {
    return bit_cast<V>(x << 16);
  }

  template <Real V>
  static TX_INLINE Unsigned<V> encode(V x) {
    const Unsigned<V> rounded = (bits(x) + 0x7fff + ((bits(x) >> 16) & 1)) >> 16;
    return select(x == x, rounded, splat<Unsigned<V>>(0x7fc0));
  }
};

struct Float16 {
  static constexpr uint32_t kRebias = (127 - 15) << 23;

  template <Real V>
  static TX_INLINE V decode(Unsigned<V> x) {
    using U = Unsigned<V>;
    const U size = x & 0x7fff;
    const U normal = (size << 13) + select(size >= 0x7c00, splat<U>(2 * kRebias), splat<U>(kRebias));
    const U subnormal = bits(to_real<V>(bit_cast<Signed<V>>(size)) * 0x1p-24f);
    return bit_cast<V>(select(size < 0x400, subnormal, normal) | (x & 0x8000) << 16);
  }

  template <Real V>
  static TX_INLINE Unsigned<V> encode(V x) {
    using U = Unsigned<V>;
    const V size = magnitude(x);
    const U normal = (bits(size) - kRebias + 0xfff + ((bits(size) >> 13) & 1)) >> 13;
    const U subnormal = bits(size + 0.5f) - bits(0.5f);  // the last place of 0.5 is that of a subnormal
    const U finite = select(size < 0x1p-14f, subnormal, normal);
    return select(size >= 65520.0f, splat<U>(0x7c00), select(x == x, finite, splat<U>(0x7e00))) |
           ((bits(x) >> 16) & 0x8000);
  }
};

}  // namespace torchext
