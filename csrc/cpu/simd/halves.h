#pragma once

// float16 and bfloat16, to and from vectors of floats. Both round to nearest, ties to even.

#include "core/math/floats.h"
#include "cpu/simd/widths.h"

namespace torchext {

using Halfv = Narrow<uint16_t>;

struct BFloat16Format {
  static TX_INLINE Floatv decode(Halfv x) { return (Floatv)(widen<uint16_t>(x) << 16); }

  static TX_INLINE Halfv encode(Floatv x) {
    const Wordv rounded = (bits(x) + 0x7fff + ((bits(x) >> 16) & 1)) >> 16;
    return narrow(select(x == x, rounded, splat<Wordv>(0x7fc0)));
  }
};

struct Float16Format {
#if defined(TX_X86)
  static TX_INLINE Floatv decode(Halfv x) { return TX_X86(cvtph_ps)((Vector<long long, kVectorBytes / 16>)x); }
  static TX_INLINE Halfv encode(Floatv x) { return (Halfv)TX_X86(cvtps_ph)(x, _MM_FROUND_TO_NEAREST_INT); }
#elif defined(__aarch64__)
  static TX_INLINE Floatv decode(Halfv x) { return vcvt_f32_f16((float16x4_t)x); }
  static TX_INLINE Halfv encode(Floatv x) { return (Halfv)vcvt_f16_f32(x); }
#else
  static constexpr uint32_t kRebias = (127 - 15) << 23;

  static TX_INLINE Floatv decode(Halfv x) {
    const Wordv wide = widen<uint16_t>(x);
    const Wordv size = wide & 0x7fff;
    const Wordv normal = (size << 13) + select(size >= 0x7c00, splat<Wordv>(2 * kRebias), splat<Wordv>(kRebias));
    const Wordv subnormal = bits(to_real<Floatv>((Signed<Floatv>)size) * 0x1p-24f);
    return (Floatv)(select(size < 0x400, subnormal, normal) | (wide & 0x8000) << 16);
  }

  static TX_INLINE Halfv encode(Floatv x) {
    const Floatv size = magnitude(x);
    const Wordv normal = (bits(size) - kRebias + 0xfff + ((bits(size) >> 13) & 1)) >> 13;
    const Wordv subnormal = bits(size + 0.5f) - bits(0.5f);  // the last place of 0.5 is that of a subnormal
    Wordv result = select(size < 0x1p-14f, subnormal, normal);
    result = select(size >= 65520.0f, splat<Wordv>(0x7c00), select(x == x, result, splat<Wordv>(0x7e00)));
    return narrow(result | ((bits(x) >> 16) & 0x8000));
  }
#endif
};

}  // namespace torchext
