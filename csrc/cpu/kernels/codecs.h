#pragma once

// How narrow elements become vectors of the compute type, and back.

#include "core/functors/quantization.h"
#include "core/transforms.h"
#include "cpu/simd/halves.h"

namespace torchext::cpu::TX_ISA {
namespace {

template <class Format>
struct HalfCodec : Halves<Format> {
  using Stored = Halfv;

  TX_INLINE explicit HalfCodec(const Operand&) {}
};

template <class Integer, class T>
struct IntegerCodec {
  using Stored = Vector<Integer, kLanes<T>>;

  TX_INLINE explicit IntegerCodec(const Operand&) {}

  TX_INLINE Vector<T> decode(Stored x) const {
    return __builtin_convertvector(extend<Signed<Vector<T>>>(x), Vector<T>);
  }
};

// An int8 code with its top bit flipped is a uint8 code whose zero point is 128 more. Set in the low bits of 2^23,
// that code needs no conversion to a float.
struct ByteCodec {
  using Stored = Narrow<uint8_t>;
  static constexpr float kBias = 0x1p23;
  Wordv flip_and_bias;
  Floatv scale, inverse_scale, zero_point, biased_zero_point;
  Quantize quantize;

  TX_INLINE explicit ByteCodec(const Operand& codes)
      : flip_and_bias(splat<Wordv>(bit_cast<uint32_t>(kBias) | static_cast<uint32_t>(-lowest_code(codes.dtype)))),
        scale(splat<Floatv>(codes.scale)),
        inverse_scale(splat<Floatv>(1 / codes.scale)),
        zero_point(splat<Floatv>(codes.shift)),
        biased_zero_point(splat<Floatv>(kBias + codes.shift - lowest_code(codes.dtype))) {
    quantize.settings.lowest_code = lowest_code(codes.dtype);
  }

  TX_INLINE Floatv decode(Stored codes) const {
    return Dequantize{}.value(bit_cast<Floatv>(extend<Wordv>(codes) ^ flip_and_bias), scale, biased_zero_point);
  }

  TX_INLINE Stored encode(Floatv x) const { return low_bytes(quantize.value(x, inverse_scale, zero_point)); }
};

}  // namespace
}  // namespace torchext::cpu::TX_ISA
