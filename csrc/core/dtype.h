#pragma once

#include <cstdint>
#include <type_traits>

#include "core/portable.h"

namespace torchext {

// I128 is never stored in a tensor: it is the compute type where uint64 meets a signed integer.
enum class Dtype : uint8_t { Bool, U8, I8, U16, I16, U32, I32, U64, I64, I128, F16, BF16, F32, F64 };
constexpr int kDtypes = static_cast<int>(Dtype::F64) + 1;

using int128 = __int128;

TX_INLINE constexpr int size_of(Dtype dtype) {
  constexpr uint64_t log_sizes = 0x32114332211000;  // a hexadecimal digit each, from the right
  return 1 << (log_sizes >> 4 * static_cast<int>(dtype) & 15);
}

TX_INLINE constexpr bool is_float(Dtype dtype) { return dtype >= Dtype::F16; }
TX_INLINE constexpr bool is_half(Dtype dtype) { return dtype == Dtype::F16 || dtype == Dtype::BF16; }
TX_INLINE constexpr bool is_integer(Dtype dtype) { return dtype != Dtype::Bool && !is_float(dtype); }
TX_INLINE constexpr bool is_signed_integer(Dtype dtype) {
  return dtype == Dtype::I8 || dtype == Dtype::I16 || dtype == Dtype::I32 || dtype == Dtype::I64 ||
         dtype == Dtype::I128;
}

template <class T>
constexpr Dtype dtype_of = Dtype::Bool;
template <>
inline constexpr Dtype dtype_of<uint8_t> = Dtype::U8;
template <>
inline constexpr Dtype dtype_of<int8_t> = Dtype::I8;
template <>
inline constexpr Dtype dtype_of<uint16_t> = Dtype::U16;
template <>
inline constexpr Dtype dtype_of<int16_t> = Dtype::I16;
template <>
inline constexpr Dtype dtype_of<uint32_t> = Dtype::U32;
template <>
inline constexpr Dtype dtype_of<int32_t> = Dtype::I32;
template <>
inline constexpr Dtype dtype_of<uint64_t> = Dtype::U64;
template <>
inline constexpr Dtype dtype_of<int64_t> = Dtype::I64;
template <>
inline constexpr Dtype dtype_of<int128> = Dtype::I128;
template <>
inline constexpr Dtype dtype_of<float> = Dtype::F32;
template <>
inline constexpr Dtype dtype_of<double> = Dtype::F64;

template <class... T>
struct Types {
  // Calls `action.operator()<T>()` for every type.
  template <class Action>
  static void each(Action action) {
    (action.template operator()<T>(), ...);
  }

  // Calls it for the type that `dtype` names, and says whether there was one.
  template <class Action>
  static bool visit(Dtype dtype, Action action) {
    return ((dtype == dtype_of<T> && (action.template operator()<T>(), true)) || ...);
  }

  template <class Other>
  static constexpr bool kHas = (std::is_same_v<Other, T> || ...);

  template <class... More>
  using And = Types<T..., More...>;
};

using Floats = Types<float, double>;
using Integers = Types<uint8_t, int8_t, uint16_t, int16_t, uint32_t, int32_t, uint64_t, int64_t>;
using Numbers = Integers::And<int128, float, double>;
using WideIntegers = Types<int32_t, int64_t, uint64_t, int128>;

}  // namespace torchext
