#pragma once

// Python numbers as operands.

#include <c10/core/Scalar.h>

#include "core/dtype.h"

namespace torchext::ops {

inline int128 whole_value(const c10::Scalar& number) {
  return number.type() == c10::kUInt64 ? int128{number.toUInt64()} : int128{number.toLong()};
}

inline std::string to_text(int128 value) {
  return value < 0 ? std::to_string(static_cast<int64_t>(value)) : std::to_string(static_cast<uint64_t>(value));
}

constexpr int128 highest(Dtype integer) {
  return integer == Dtype::Bool ? 1 : (int128{1} << (8 * size_of(integer) - is_signed_integer(integer))) - 1;
}
constexpr int128 lowest(Dtype integer) { return is_signed_integer(integer) ? -highest(integer) - 1 : 0; }
constexpr bool fits(int128 value, Dtype integer) { return lowest(integer) <= value && value <= highest(integer); }

// The narrowest integer type that holds every value of both.
constexpr Dtype holding_both(Dtype x, Dtype y) {
  if (x == y && x != Dtype::Bool) return x;
  for (Dtype both : {Dtype::U8, Dtype::I8, Dtype::U16, Dtype::I16, Dtype::U32, Dtype::I32, Dtype::U64, Dtype::I64}) {
    if (fits(lowest(x), both) && fits(highest(x), both) && fits(lowest(y), both) && fits(highest(y), both)) return both;
  }
  return Dtype::I128;
}

// One element of a compute type.
struct Number {
  alignas(16) char bytes[16];

  void set(const c10::Scalar& number, Dtype compute) {
    Numbers::visit(compute, [&]<class T>() {
      const T value =
          number.isFloatingPoint() ? static_cast<T>(number.toDouble()) : static_cast<T>(whole_value(number));
      memcpy(bytes, &value, sizeof value);
    });
  }
};

}  // namespace torchext::ops
