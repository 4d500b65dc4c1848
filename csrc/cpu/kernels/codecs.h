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

// An int8 code with its top bit flipped is a uint8 code whose zero point is 128 more.
struct ByteCodec {
  using Stored = Narrow<uint8_t>;
  Stored flip;
  Floatv scale, inverse_scale, zero_point;

  TX_INLINE explicit ByteCodec(const Operand& codes)
      : flip(splat<Stored>(-lowest_code(codes.dtype))),
        scale(splat<Floatv>(codes.scale)),
        inverse_scale(splat<Floatv>(1 / codes.scale)),
        zero_point(splat<Floatv>(codes.shift - lowest_code(codes.dtype))) {}

  TX_INLINE Floatv decode(Stored codes) const {
    return Dequantize{}.value(__builtin_convertvector(extend<Signed<Floatv>>(codes ^ flip), Floatv), scale, zero_point);
  }

  TX_INLINE Stored encode(Floatv x) const { return low_bytes(Quantize{}.value(x, inverse_scale, zero_point)) ^ flip; }
};

}  // namespace
}  // namespace torchext::cpu::TX_ISA
