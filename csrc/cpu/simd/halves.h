#pragma once

// float16 and bfloat16, to and from vectors of floats.

#include "core/math/halves.h"
#include "cpu/simd/widths.h"

namespace torchext {

using Halfv = Narrow<uint16_t>;

template <class Format>
struct Halves {
  static TX_INLINE Floatv decode(Halfv x) { return Format::template decode<Floatv>(extend<Wordv>(x)); }
  static TX_INLINE Halfv encode(Floatv x) { return narrow(Format::encode(x)); }
};

#if defined(TX_X86)
template <>
struct Halves<Float16> {
  static TX_INLINE Floatv decode(Halfv x) { return TX_X86(cvtph_ps)((Vector<long long, kVectorBytes / 16>)x); }
  static TX_INLINE Halfv encode(Floatv x) { return (Halfv)TX_X86(cvtps_ph)(x, _MM_FROUND_TO_NEAREST_INT); }
};
#elif defined(__aarch64__)
template <>
struct Halves<Float16> {
  static TX_INLINE Floatv decode(Halfv x) { return vcvt_f32_f16((float16x4_t)x); }
  static TX_INLINE Halfv encode(Floatv x) { return (Halfv)vcvt_f16_f32(x); }
};
#endif

}  // namespace torchext
