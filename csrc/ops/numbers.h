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

// Whether a number needs checking against a dtype's range. A symbolic one does not, once a guard keeps it inside.
inline bool may_not_fit(const c10::Scalar& number, Dtype dtype) {
  if (!number.isSymbolic()) return true;
  if (dtype == Dtype::F16) dtype = Dtype::I16;
  if (!number.isSymInt() || is_float(dtype) || dtype == Dtype::I64) return false;
  const c10::SymInt value = number.toSymInt();
  const c10::SymBool above = value.sym_ge(static_cast<int64_t>(lowest(dtype)));
  const c10::SymBool inside = dtype == Dtype::U64 ? above : above & value.sym_le(static_cast<int64_t>(highest(dtype)));
  return !inside.expect_true(__FILE__, __LINE__);
}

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
