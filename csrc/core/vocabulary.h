#pragma once

// Note [Vocabulary]
// A functor is written once, over a type V that is a scalar or one of the compiler's vectors. It may use the
// arithmetic operators, comparisons (which give a bool or a mask, joined with &, | and !) and the functions below.
// `Lanes` holds the few of them that differ between the two; cpu/simd/vector.h specialises it for vectors.

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "core/dtype.h"

namespace torchext {

template <int kBytes>
struct IntegerOfSize;
template <>
struct IntegerOfSize<1> {
  using Signed = int8_t;
  using Unsigned = uint8_t;
};
template <>
struct IntegerOfSize<2> {
  using Signed = int16_t;
  using Unsigned = uint16_t;
};
template <>
struct IntegerOfSize<4> {
  using Signed = int32_t;
  using Unsigned = uint32_t;
};
template <>
struct IntegerOfSize<8> {
  using Signed = int64_t;
  using Unsigned = uint64_t;
};
template <>
struct IntegerOfSize<16> {
  using Signed = __int128;
  using Unsigned = unsigned __int128;
};

constexpr int kTableSize = 32;

template <class V>
struct Lanes {
  using Element = V;
  using Signed = typename IntegerOfSize<sizeof(V)>::Signed;
  using Unsigned = typename IntegerOfSize<sizeof(V)>::Unsigned;

  static TX_INLINE V splat(V x) { return x; }
  static TX_INLINE bool any(V mask) { return mask; }
  static TX_INLINE V fma(V a, V b, V c) { return std::fma(a, b, c); }
  static TX_INLINE V sqrt(V x) { return std::sqrt(x); }
  static TX_INLINE V floor(V x) { return std::floor(x); }
  static TX_INLINE V trunc(V x) { return std::trunc(x); }
  static TX_INLINE V quotient(V a, V b) { return a / b; }
  static TX_INLINE V lookup(const V* table, Signed index) { return table[index & (kTableSize - 1)]; }
};

template <class V>
using Element = typename Lanes<V>::Element;
template <class V>
using Signed = typename Lanes<V>::Signed;
template <class V>
using Unsigned = typename Lanes<V>::Unsigned;
template <class V>
using Mask = decltype(V{} < V{});

template <class V>
concept Real = std::is_floating_point_v<Element<V>>;
template <class V>
concept SignedInteger = !Real<V> && std::is_same_v<Element<V>, Element<Signed<V>>>;

template <class To, class From>
TX_INLINE To bit_cast(From x) {
  static_assert(sizeof(To) == sizeof(From));
  To result;
  memcpy(&result, &x, sizeof(To));
  return result;
}

template <class V, class Number>
TX_INLINE V splat(Number x) {
  return Lanes<V>::splat(static_cast<Element<V>>(x));
}
template <class M, class V>
TX_INLINE V select(M mask, V yes, V no) {
  return mask ? yes : no;
}
template <class M>
TX_INLINE bool any(M mask) {
  return Lanes<M>::any(mask);
}
template <class V>
TX_INLINE V fma(V a, V b, V c) {
  return Lanes<V>::fma(a, b, c);
}
template <class V>
TX_INLINE V sqrt(V x) {
  return Lanes<V>::sqrt(x);
}
template <class V>
TX_INLINE V floor(V x) {
  return Lanes<V>::floor(x);
}
template <class V>
TX_INLINE V trunc(V x) {
  return Lanes<V>::trunc(x);
}

// The integer quotient, rounded towards zero. The caller keeps 0 and -1 out of `b`.
template <class V>
TX_INLINE V quotient(V a, V b) {
  return Lanes<V>::quotient(a, b);
}

// table[index % kTableSize]
template <class V>
TX_INLINE V lookup(const Element<V>* table, Signed<V> index) {
  return Lanes<V>::lookup(table, index);
}

// Integer arithmetic wraps on these, and is undefined on signed types.
template <class V>
TX_INLINE Unsigned<V> bits(V x) {
  return bit_cast<Unsigned<V>>(x);
}

}  // namespace torchext
