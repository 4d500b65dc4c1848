#pragma once

// Elements whose dtype is known only at run time. Every thread takes the same branch, so that costs little, and it
// spares a kernel for each combination of dtypes.

#include "core/functors/quantization.h"
#include "core/math/halves.h"
#include "core/transforms.h"
#include "cuda/launch.h"

namespace torchext::cuda {

struct alignas(16) Bytes16 {
  uint64_t low, high;
};

// One access of that width, to an aligned address.
template <class Word>
TX_INLINE Word read_as(const char* at) {
  return *reinterpret_cast<const Word*>(at);
}
template <class Word>
TX_INLINE void write_as(char* at, Word x) {
  *reinterpret_cast<Word*>(at) = x;
}

TX_INLINE Bytes16 read_bits(const char* at, int size) {
  switch (size) {
    case 1: return {read_as<uint8_t>(at), 0};
    case 2: return {read_as<uint16_t>(at), 0};
    case 4: return {read_as<uint32_t>(at), 0};
    case 8: return {read_as<uint64_t>(at), 0};
    default: return read_as<Bytes16>(at);
  }
}

TX_INLINE void write_bits(char* at, int size, Bytes16 x) {
  switch (size) {
    case 1: return write_as<uint8_t>(at, x.low);
    case 2: return write_as<uint16_t>(at, x.low);
    case 4: return write_as<uint32_t>(at, x.low);
    case 8: return write_as<uint64_t>(at, x.low);
    default: return write_as(at, x);
  }
}

// Puts an element of at most 8 bytes at a byte position that holds zeros.
TX_INLINE void insert_bits(Bytes16& word, int position, uint64_t element) {
  (position < 8 ? word.low : word.high) |= element << position % 8 * 8;
}

TX_INLINE float from_float16(uint16_t x) {
#ifdef __CUDA_ARCH__
  float result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(x));
  return result;
#else
  return Float16::decode<float>(x);
#endif
}

TX_INLINE uint16_t to_float16(float x) {
#ifdef __CUDA_ARCH__
  uint16_t result;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result) : "f"(x));
  return result;
#else
  return Float16::encode(x);
#endif
}

// Reads the low bytes of `x`.
template <class T>
TX_INLINE T decode(uint64_t x, Dtype dtype) {
  switch (dtype) {
    case Dtype::Bool: return static_cast<uint8_t>(x) != 0;
    case Dtype::U8: return static_cast<uint8_t>(x);
    case Dtype::I8: return static_cast<int8_t>(x);
    case Dtype::U16: return static_cast<uint16_t>(x);
    case Dtype::I16: return static_cast<int16_t>(x);
    case Dtype::U32: return static_cast<uint32_t>(x);
    case Dtype::I32: return static_cast<int32_t>(x);
    case Dtype::U64: return x;
    default: break;
  }
  if constexpr (Real<T>) {
    if (dtype == Dtype::F16) return from_float16(x);
    if (dtype == Dtype::BF16) return BFloat16::decode<float>(x);
    if (dtype == Dtype::F32) return bit_cast<float>(static_cast<uint32_t>(x));
    if (dtype == Dtype::F64) return bit_cast<double>(x);
  }
  return static_cast<int64_t>(x);
}

// The bytes above the element's are zero.
template <class T>
TX_INLINE uint64_t encode(T x, Dtype dtype) {
  switch (dtype) {
    case Dtype::F32: return bits(static_cast<float>(x));
    case Dtype::F16: return to_float16(static_cast<float>(x));
    case Dtype::BF16: return BFloat16::encode(static_cast<float>(x));
    case Dtype::F64: return bits(static_cast<double>(x));
    case Dtype::Bool: return x != 0;
    case Dtype::U8:
    case Dtype::I8: return cast<uint8_t>(x);
    case Dtype::U16:
    case Dtype::I16: return cast<uint16_t>(x);
    case Dtype::U32:
    case Dtype::I32: return cast<uint32_t>(x);
    case Dtype::U64: return static_cast<uint64_t>(x);
    default: return static_cast<int64_t>(x);
  }
}

// For paths that are rare, and would otherwise be compiled into every kernel many times over.
template <class T>
TX_OUTLINE T decode_outlined(uint64_t x, Dtype dtype) {
  return decode<T>(x, dtype);
}
template <class T>
TX_OUTLINE uint64_t encode_outlined(T x, Dtype dtype) {
  return encode(x, dtype);
}

TX_INLINE uint8_t quantize(float x, float inverse_scale, float zero_point, Dtype codes) {
  Quantize functor;
  functor.settings.lowest_code = lowest_code(codes);
  return functor.value(x, inverse_scale, zero_point);
}

// Sums are the bits of a double, or of an int64 if they are `whole`.
TX_INLINE uint64_t add_totals(uint64_t x, uint64_t y, bool whole) {
  return whole ? x + y : bits(bit_cast<double>(x) + bit_cast<double>(y));
}

// Rounds once, even to a half type.
TX_OUTLINE void store_total(char* at, Dtype dtype, uint64_t total, bool whole, double divisor) {
  double value = whole ? static_cast<double>(static_cast<int64_t>(total)) : bit_cast<double>(total);
  value /= divisor;
  const uint64_t result = whole && divisor == 1 && !is_half(dtype) ? encode(static_cast<int64_t>(total), dtype)
                          : is_half(dtype)                         ? encode(round_to_odd(value), dtype)
                                                                   : encode(value, dtype);
  write_bits(at, size_of(dtype), {result, 0});
}

}  // namespace torchext::cuda
