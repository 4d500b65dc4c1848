#pragma once

// The functors' vocabulary for vectors: the compiler's own vector types, and an intrinsic wherever those have no
// operator. Only files that are built once for each ISA may include this. See Note [Vocabulary].

#include <utility>

#include "core/vocabulary.h"

#if defined(__x86_64__)
// gcc 12 warns of the deliberately undefined registers in its own intrinsics.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace torchext {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
#define TX_X86(name) _mm512_##name
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#define TX_X86(name) _mm256_##name
#else
constexpr int kVectorBytes = 16;
#endif

template <class T, int kCount>
struct VectorOf {
  typedef T type __attribute__((vector_size(kCount * sizeof(T))));
};
template <int kCount>
struct VectorOf<int128, kCount> {
  using type = int128;
};

template <class T>
constexpr int kLanes = sizeof(T) == sizeof(int128) ? 1 : kVectorBytes / sizeof(T);
template <class T, int kCount = kLanes<T>>
using Vector = typename VectorOf<T, kCount>::type;

// The lanes of `a` then `b` at the indices that `Pick::at(lane)` gives.
template <class Pick, class V>
TX_INLINE V shuffle(V a, V b) {
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) TX_LAMBDA {
#ifdef __clang__
    return __builtin_shufflevector(a, b, Pick::at(kLane)...);
#else
    return __builtin_shuffle(a, b, Signed<V>{Pick::at(kLane)...});
#endif
  }(std::make_integer_sequence<int, sizeof(V) / sizeof(a[0])>());
}

template <class V>
  requires requires(V x) { x[0]; }
struct Lanes<V> {
  using Element = std::remove_cvref_t<decltype(V{}[0])>;
  static constexpr int kCount = sizeof(V) / sizeof(Element);
  static constexpr bool kSingle = sizeof(Element) == 4;
  using Signed = Vector<typename IntegerOfSize<sizeof(Element)>::Signed, kCount>;
  using Unsigned = Vector<typename IntegerOfSize<sizeof(Element)>::Unsigned, kCount>;

  template <class Compute>
  static TX_INLINE V each(Compute compute) {
    return [&]<int... kLane>(std::integer_sequence<int, kLane...>) TX_LAMBDA {
      return V{static_cast<Element>(compute(kLane))...};
    }(std::make_integer_sequence<int, kCount>());
  }

  static TX_INLINE V splat(Element x) { return x - V{}; }

  static TX_INLINE V quotient(V a, V b) {
    if constexpr (kSingle) {
      // Floats divide integers below 2^22 exactly, as doubles do all of these, and unlike them in vectors.
      constexpr uint32_t kLimit = 1 << 22;
      if (!any((V)((((Unsigned)a + kLimit) | ((Unsigned)b + kLimit)) >= 2 * kLimit))) {
        using Floats = Vector<float, kCount>;
        return __builtin_convertvector(__builtin_convertvector(a, Floats) / __builtin_convertvector(b, Floats), V);
      }
      using Wide = Vector<double, kCount>;
      return __builtin_convertvector(__builtin_convertvector(a, Wide) / __builtin_convertvector(b, Wide), V);
    } else {
      // So they do wider ones below 2^51, which convert by adding a number whose last bit is 1.
      if constexpr (std::is_signed_v<Element>) {
        using Wide = Vector<double, kCount>;
        constexpr uint64_t kLimit = uint64_t{1} << 51;
        if (!any((V)((((Unsigned)a + kLimit) | ((Unsigned)b + kLimit)) >= 2 * kLimit))) {
          const Wide rounder = Lanes<Wide>::splat(0x1.8p52);
          const auto real = [&](V x) TX_LAMBDA { return (Wide)(x + (V)rounder) - rounder; };
          return (V)(Lanes<Wide>::trunc(real(a) / real(b)) + rounder) - (V)rounder;
        }
      }
      return a / b;
    }
  }

#ifdef TX_X86
#define TX_BY_WIDTH(name, ...)             \
  if constexpr (kSingle) {                 \
    return TX_X86(name##_ps)(__VA_ARGS__); \
  } else {                                 \
    return TX_X86(name##_pd)(__VA_ARGS__); \
  }
  static TX_INLINE V fma(V a, V b, V c) { TX_BY_WIDTH(fmadd, a, b, c) }
  static TX_INLINE V sqrt(V x) { TX_BY_WIDTH(sqrt, x) }
  static TX_INLINE V floor(V x) { TX_BY_WIDTH(floor, x) }
#endif

#if defined(__AVX512F__)
  static TX_INLINE V trunc(V x) { TX_BY_WIDTH(roundscale, x, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC) }

  static TX_INLINE bool any(V mask) {
    if constexpr (kSingle) return _mm512_movepi32_mask((__m512i)mask);
    return _mm512_movepi64_mask((__m512i)mask);
  }

  static TX_INLINE V lookup(const Element* table, Signed index) {
    const V* part = reinterpret_cast<const V*>(table);
    if constexpr (kSingle) {
      return _mm512_permutex2var_ps(part[0], (__m512i)index, part[1]);
    } else {
      return (index & 16) != 0 ? V(_mm512_permutex2var_pd(part[2], (__m512i)index, part[3]))
                               : V(_mm512_permutex2var_pd(part[0], (__m512i)index, part[1]));
    }
  }
#else
  static TX_INLINE V lookup(const Element* table, Signed index) {
#ifdef __AVX2__
    if constexpr (kSingle) {
      const auto part = [&](int i) TX_LAMBDA {
        return _mm256_permutevar8x32_ps(_mm256_load_ps(table + 8 * i), (__m256i)index);
      };
      const __m256 odd = (__m256)((Unsigned)index << 28);
      return _mm256_blendv_ps(_mm256_blendv_ps(part(0), part(1), odd), _mm256_blendv_ps(part(2), part(3), odd),
                              (__m256)((Unsigned)index << 27));
    }
#endif
    index &= kTableSize - 1;
    return each([&](int i) TX_LAMBDA { return table[index[i]]; });
  }

#if defined(__AVX2__)
  static TX_INLINE V trunc(V x) { TX_BY_WIDTH(round, x, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC) }
  static TX_INLINE bool any(V mask) { return _mm256_movemask_epi8((__m256i)mask); }
#else
  static TX_INLINE bool any(V mask) { return bit_cast<int128>(mask) != 0; }

#if defined(__aarch64__)
#define TX_BY_WIDTH(name, ...)      \
  if constexpr (kSingle) {          \
    return name##_f32(__VA_ARGS__); \
  } else {                          \
    return name##_f64(__VA_ARGS__); \
  }
  static TX_INLINE V fma(V a, V b, V c) { TX_BY_WIDTH(vfmaq, c, a, b) }
  static TX_INLINE V sqrt(V x) { TX_BY_WIDTH(vsqrtq, x) }
  static TX_INLINE V floor(V x) { TX_BY_WIDTH(vrndmq, x) }
  static TX_INLINE V trunc(V x) { TX_BY_WIDTH(vrndq, x) }
#else
  static TX_INLINE V fma(V a, V b, V c) {
    // A product of floats is exact in a double.
    return each([&](int i)
                    TX_LAMBDA { return kSingle ? double{a[i]} * b[i] + c[i] : __builtin_fma(a[i], b[i], c[i]); });
  }
  static TX_INLINE V sqrt(V x) {
    return each([&](int i) TX_LAMBDA { return __builtin_sqrt(x[i]); });
  }
  static TX_INLINE V floor(V x) {
    return each([&](int i) TX_LAMBDA { return __builtin_floor(x[i]); });
  }
  static TX_INLINE V trunc(V x) {
    return each([&](int i) TX_LAMBDA { return __builtin_trunc(x[i]); });
  }
#endif
#endif
#endif
#undef TX_BY_WIDTH
};

}  // namespace torchext
