#pragma once

// Conversions between lanes of different widths, which compilers do poorly by themselves.

#include "core/functor.h"
#include "cpu/simd/vector.h"

namespace torchext {

using Floatv = Vector<float>;
using Doublev = Vector<double>;
using Wordv = Vector<uint32_t>;
template <class T>
using Narrow = Vector<T, kLanes<float>>;

template <class V>
using Bytes =
    std::conditional_t<sizeof(Element<V>) == sizeof(V), uint8_t, Vector<uint8_t, sizeof(V) / sizeof(Element<V>)>>;

// The low byte of each lane.
template <class V>
TX_INLINE Bytes<V> low_bytes(V x) {
  using B = Bytes<V>;
  [[maybe_unused]] constexpr int kSize = sizeof(Element<V>);
  if constexpr (sizeof(B) == 1 || sizeof(B) == sizeof(V)) {
    return (B)x;
  } else {
#if defined(__AVX512F__)
    if constexpr (kSize == 2) return (B)_mm512_cvtepi16_epi8((__m512i)x);
    if constexpr (kSize == 4) return (B)_mm512_cvtepi32_epi8((__m512i)x);
    if constexpr (kSize == 8) return (B)_mm_cvtsi128_si64(_mm512_cvtepi64_epi8((__m512i)x));
#elif defined(__AVX2__)
    // Each half gathers its bytes into its own places, and leaves zeros in the other's.
    constexpr int kHalf = 16 / kSize;
    const auto picks =
        Lanes<Vector<int8_t>>::each([](int i) TX_LAMBDA { return i % 16 / kHalf == i / 16 ? i % kHalf * kSize : -1; });
    const __m256i halves = _mm256_shuffle_epi8((__m256i)x, (__m256i)picks);
    const __m128i joined = _mm256_castsi256_si128(halves) | _mm256_extracti128_si256(halves, 1);
    B result;
    __builtin_memcpy(&result, &joined, sizeof result);
    return result;
#else
    return __builtin_convertvector(x, B);
#endif
  }
}

// 1 and 0.
template <class M>
TX_INLINE auto mask_bytes(M mask) {
  if constexpr (std::is_same_v<M, bool>) {
    return uint8_t{mask};
  } else {
    return low_bytes(select(mask, splat<M>(1), M{}));
  }
}

// AVX2 has no cheap way to narrow one mask, but packs as many as fill a vector of bytes.
template <class V>
constexpr int kMaskGroup =
    kVectorBytes == 32 && (sizeof(Element<V>) == 4 || sizeof(Element<V>) == 8) ? sizeof(Element<V>) : 1;

template <class M>
TX_INLINE Vector<int8_t> group_bytes([[maybe_unused]] const M (&masks)[4]) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  const __m256i packed = _mm256_packs_epi16(_mm256_packs_epi32((__m256i)masks[0], (__m256i)masks[1]),
                                            _mm256_packs_epi32((__m256i)masks[2], (__m256i)masks[3]));
  return -(Vector<int8_t>)_mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
#else
  static_assert(sizeof(M) == 0, "see kMaskGroup");
  return Vector<int8_t>{};
#endif
}

struct EvenLanes {
  static constexpr int at(int lane) { return 2 * lane; }
};

template <class M>
TX_INLINE Vector<int8_t> group_bytes(const M (&masks)[8]) {
  Floatv narrowed[4];
  TX_UNROLL for (int i = 0; i < 4; ++i) narrowed[i] =
      shuffle<EvenLanes>((Floatv)masks[2 * i], (Floatv)masks[2 * i + 1]);
  return group_bytes(narrowed);
}

// To a whole vector of 32-bit or 64-bit integers.
template <class Wide, class V>
TX_INLINE Wide extend(V x) {
#ifdef TX_X86
  if constexpr (sizeof(V) < sizeof(Wide)) {
    Vector<long long, (sizeof x + 15) / 16 * 2> padded;
    if constexpr (sizeof x >= 16) {
      padded = (decltype(padded))x;
    } else {
      padded = _mm_cvtsi64_si128(bit_cast<typename IntegerOfSize<sizeof x>::Signed>(x));
    }
#define TX_EXTEND(T, from, bits)                                                    \
  if constexpr (std::is_same_v<Element<V>, T> && sizeof(Element<Wide>) == bits / 8) \
  return (Wide)TX_X86(cvt##from##_epi##bits)(padded)
    TX_EXTEND(uint8_t, epu8, 32);
    TX_EXTEND(int8_t, epi8, 32);
    TX_EXTEND(uint16_t, epu16, 32);
    TX_EXTEND(int16_t, epi16, 32);
    TX_EXTEND(uint8_t, epu8, 64);
    TX_EXTEND(int8_t, epi8, 64);
    TX_EXTEND(int16_t, epi16, 64);
    TX_EXTEND(int32_t, epi32, 64);
#undef TX_EXTEND
  }
#endif
  return __builtin_convertvector(x, Wide);
}

// For lanes that fit 16 bits.
TX_INLINE Narrow<uint16_t> narrow(Wordv x) {
#if defined(__AVX512F__)
  return (Narrow<uint16_t>)_mm512_cvtepi32_epi16((__m512i)x);
#elif defined(__AVX2__)
  return (Narrow<uint16_t>)_mm_packus_epi32(_mm256_castsi256_si128((__m256i)x),
                                            _mm256_extracti128_si256((__m256i)x, 1));
#else
  return __builtin_convertvector(x, Narrow<uint16_t>);
#endif
}

TX_INLINE Pair<Doublev> to_doubles(Floatv x) {
#if defined(__AVX512F__)
  return {_mm512_cvtps_pd(_mm512_castps512_ps256(x)), _mm512_cvtps_pd(_mm512_extractf32x8_ps(x, 1))};
#elif defined(__AVX2__)
  return {_mm256_cvtps_pd(_mm256_castps256_ps128(x)), _mm256_cvtps_pd(_mm256_extractf128_ps(x, 1))};
#else
  return {Doublev{x[0], x[1]}, Doublev{x[2], x[3]}};
#endif
}

template <int kDistance>
struct Across {
  static constexpr int at(int lane) { return lane ^ kDistance; }
};

template <class V, int kDistance = Lanes<V>::kCount / 2>
TX_INLINE Element<V> sum_of_lanes(V x) {
  if constexpr (kDistance == 0) {
    return x[0];
  } else {
    return sum_of_lanes<V, kDistance / 2>(x + shuffle<Across<kDistance>>(x, x));
  }
}

}  // namespace torchext
