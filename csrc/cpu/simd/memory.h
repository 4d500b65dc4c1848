#pragma once

// Loads and stores. A tail is a padded vector: `Part` touches its first bytes only, and loads zeros after them.

#include "cpu/simd/vector.h"

namespace torchext {

struct Whole {
  static TX_INLINE Whole spread(int, int, int) { return {}; }

  template <class V>
  static TX_INLINE V load(const char* from) {
    V x;
    __builtin_memcpy(&x, from, sizeof x);
    return x;
  }

  template <class V>
  static TX_INLINE void store(char* to, V x) {
    __builtin_memcpy(to, &x, sizeof x);
  }
};

// Stores past the caches, which spares reading each line first. See `finish_streaming`.
struct Streaming : Whole {
  static TX_INLINE bool suits(const char* to) { return reinterpret_cast<uintptr_t>(to) % 64 == 0; }

#ifdef TX_X86
  template <class V>
  static TX_INLINE void store(char* to, V x) {
    if constexpr (sizeof(V) == kVectorBytes) {
      TX_X86(stream_ps)(reinterpret_cast<float*>(to), (Vector<float>)x);
    } else {
      Whole::store(to, x);
    }
  }
#endif
};

struct Part {
  int count;  // of lanes, which may be 0

  // Where each lane becomes `times` elements: the part of those that falls in the vector with this index.
  TX_INLINE Part spread(int times, int index, int lanes) const {
    const int rest = count * times - index * lanes;
    return {rest < 0 ? 0 : lesser(rest, lanes)};
  }

  template <class V>
  TX_INLINE Mask<V> used() const {
    return Lanes<Signed<V>>::each([](int lane) TX_LAMBDA { return lane; }) < splat<Signed<V>>(count);
  }

  template <class V>
  TX_INLINE V load(const char* from) const {
    [[maybe_unused]] const int bytes = count * sizeof(Element<V>);
#if defined(__AVX512F__)
    const uint64_t mask = _bzhi_u64(~0ULL, bytes);
    if constexpr (sizeof(V) == 64) return (V)_mm512_maskz_loadu_epi8(mask, from);
    if constexpr (sizeof(V) == 32) return (V)_mm256_maskz_loadu_epi8(mask, from);
    if constexpr (sizeof(V) == 16) return (V)_mm_maskz_loadu_epi8(mask, from);
#elif defined(__AVX2__)
    if constexpr (sizeof(V) == 32 && (sizeof(Element<V>) == 4 || sizeof(Element<V>) == 8)) {
      return (V)_mm256_maskload_epi32(reinterpret_cast<const int*>(from), (__m256i)used<V>());
    }
#endif
    V x = {};
    if (count) __builtin_memcpy(&x, from, bytes);
    return x;
  }

  template <class V>
  TX_INLINE void store(char* to, V x) const {
    const int bytes = count * sizeof(Element<V>);
#if defined(__AVX512F__)
    const uint64_t mask = _bzhi_u64(~0ULL, bytes);
    if constexpr (sizeof(V) == 64) return _mm512_mask_storeu_epi8(to, mask, (__m512i)x);
    if constexpr (sizeof(V) == 32) return _mm256_mask_storeu_epi8(to, mask, (__m256i)x);
    if constexpr (sizeof(V) == 16) return _mm_mask_storeu_epi8(to, mask, (__m128i)x);
#endif
    if (count) __builtin_memcpy(to, &x, bytes);
  }
};

// Calls step(first element, Whole or Part) for each vector of a run.
template <int kCount, class Step>
TX_INLINE void for_each_vector(int64_t length, Step step) {
  int64_t i = 0;
  for (; i + kCount <= length; i += kCount) step(i, Whole{});
  if (i < length) step(i, Part{static_cast<int>(length - i)});
}

}  // namespace torchext
