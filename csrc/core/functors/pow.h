#pragma once

// pow, exp and log for any operands. See Note [Paired logarithm].

#include "core/functor.h"
#include "core/math/log_exp.h"

namespace torchext {

// pow(a, b) given |a|^b: a negative base gives its sign to odd powers, and if it is finite has no fractional ones.
template <Real V>
TX_INLINE V with_base_sign(V a, V b, V size) {
  const V halved = b * Element<V>(0.5);
  const Mask<V> whole = trunc(b) == b;
  const V result = select(whole & (trunc(halved) != halved), flip_sign(size, a), size);
  return select((a < 0) & (a > -Ieee<V>::kInfinity) & !whole, splat<V>(Ieee<V>::kNan), result);
}

// 0^b, for a b that is not NaN.
template <Real V>
TX_INLINE V power_of_zero(V b) {
  return select(b > 0, V{}, select(b < 0, splat<V>(Ieee<V>::kInfinity), splat<V>(1)));
}

// pow(a, b) with C99's signs and special values, given |a|^b where both are finite and a is not zero.
template <Real V>
TX_INLINE V with_pow_specials(V a, V b, V size) {
  const V infinity = splat<V>(Ieee<V>::kInfinity);
  const V base = magnitude(a);
  const Mask<V> endless = magnitude(b) == infinity;
  const V limit = select(flip_sign(base - 1, b) > 0, infinity, V{});
  V result = with_base_sign(a, b, select((base == 0) | (base == infinity) | endless, limit, size));
  result = select((a != a) | (b != b), splat<V>(Ieee<V>::kNan), result);
  return select((b == 0) | (a == 1) | ((base == 1) & endless), splat<V>(1), result);
}

struct Pow : Functor {
  static constexpr FunctorId kId = FunctorId::Pow;
  using Compute = WideIntegers::And<float, double>;
  static constexpr int kCost = 8;

  template <Real V>
  static TX_INLINE Paired<V> times(Paired<V> log, V b) {
    const V high = b * log.high;
    return {high, fma(b, log.low, fma(b, log.high, -high))};
  }

  template <Real V>
  TX_INLINE V value(V a, V b) const {
    const auto exponent_for = [&](V base) TX_LAMBDA { return times(paired_log<V>(bits(base)), b); };
    const auto in_range = [](Paired<V> x) TX_LAMBDA { return !any(!(magnitude(x.high) < kNormalExpLimit<V>)); };
    if (!TX_RARELY(any(!is_positive_normal(a)))) {
      const Paired<V> exponent = exponent_for(a);
      if (!TX_RARELY(!in_range(exponent))) return scaled_exp(exponent).normal_value();
    } else if (const V base = select(a == 0, splat<V>(1), magnitude(a)); !any(!is_positive_normal(base))) {
      // Zeros and negative bases are common, as after a ReLU.
      const Paired<V> exponent = exponent_for(base);
      if (in_range(exponent)) {
        const V size = select(a == 0, power_of_zero(b), scaled_exp(exponent).normal_value());
        return any(bit_cast<Signed<V>>(a) < 0) ? with_base_sign(a, b, size) : size;
      }
    }
    return with_pow_specials(a, b, scaled_exp(bounded(times(paired_log<V>(normalised_bits(a)), b))).value());
  }

  template <class V>
  TX_INLINE V value(V a, V b) const {
    Unsigned<V> result = splat<Unsigned<V>>(1);
    Unsigned<V> factor = bits(a);
    Unsigned<V> remaining = bits(b);
    if constexpr (SignedInteger<V>) {
      // A negative power is a fraction, which truncates to 0 unless the base is 1 or -1.
      result = select((b < 0) & (a != 1) & (a != -1), Unsigned<V>{}, result);
      remaining = select(b < 0, remaining & 1, remaining);
    }
    for (; any(remaining != 0); remaining >>= 1, factor *= factor) {
      result = select((remaining & 1) != 0, result * factor, result);
    }
    return bit_cast<V>(result);
  }

  // g*b*y/a and g*y*log(a), where y = a^b, from one logarithm.
  template <class V>
  TX_INLINE Pair<V> gradients(V g, V a, V b) const {
    const Paired<V> paired = paired_log<V>(normalised_bits(a));
    const Paired<V> exponent = times(paired, b);
    const Scaled<V> power = scaled_exp(bounded(exponent));
    const V log = paired.high + paired.low;
    const V y = power.normal_value();
    const V slope = b * (y / a);
    const Pair<V> quick = {g * slope, g * (y * log)};
    const Mask<V> in_range = (magnitude(exponent.high) < kNormalExpLimit<V> * Element<V>(0.75)) & is_normal(slope);
    if (!TX_RARELY(any(!(is_positive_normal(a) & in_range)))) return quick;

    const V one = splat<V>(1);
    const Mask<V> zero = (bits(a) == 0) & is_positive_normal(b);
    const Mask<V> ordinary = (is_normal(a) & in_range) | zero;
    const Pair<V> usual = {select(zero, g * power_of_zero(b - 1), with_base_sign(a, b, quick.first)),
                           select(zero, V{}, select(a < 0, splat<V>(Ieee<V>::kNan), quick.second))};
    if (!any(!ordinary)) return usual;

    const Mask<V> finite = is_finite(a) & (a != 0) & is_finite(b);
    const Scaled<V> weighted = Scaled<V>::of(g) * power;
    const V sign = with_pow_specials(a, b, one);
    const V first = select(finite, (weighted * Scaled<V>::of(b) / Scaled<V>::of(a)).value() * sign,
                           g * (b * with_pow_specials(a, b - 1, one)));
    const V full_log = with_log_specials(a, log);
    const V second = select(finite, (weighted * Scaled<V>{full_log, {}}).value(), g * (sign * full_log));
    return {select(ordinary, usual.first, select(b == 0, V{}, first)),
            select(ordinary, usual.second, select((a == 0) & (b >= 0), V{}, second))};
  }
};

struct Exp : Functor {
  static constexpr FunctorId kId = FunctorId::Exp;
  static constexpr int kCost = 4;
  static constexpr bool kSecondGradient = false;

  template <class V>
  TX_INLINE V value(V a, V) const {
    const Paired<V> exponent = {a, -V{}};  // adding -0 folds away
    if (!TX_RARELY(any(!(magnitude(a) < kNormalExpLimit<V>)))) return scaled_exp(exponent).normal_value();
    return scaled_exp(bounded(exponent)).value();
  }

  template <class V>
  TX_INLINE Pair<V> gradients(V g, V a, V b) const {
    return {g * value(a, b), V{}};
  }
};

// b * log(a), where b is the inverse of the base's logarithm.
struct Log : Functor {
  static constexpr FunctorId kId = FunctorId::Log;
  static constexpr int kCost = 4;
  static constexpr bool kSecondGradient = false;

  template <class V>
  TX_INLINE V value(V a, V b) const {
    const auto scaled = [&](Unsigned<V> x) TX_LAMBDA {
      const Paired<V> log = paired_log<V>(x);
      return fma(log.high, b, log.low * b);
    };
    if (!TX_RARELY(any(!is_positive_normal(a)))) return scaled(bits(a));
    return select((a > 0) & is_finite(a), scaled(normalised_bits(a)), with_log_specials(a, a) * b);
  }

  template <class V>
  TX_INLINE Pair<V> gradients(V g, V a, V b) const {
    return {g / a * b, V{}};
  }
};

using PowFunctors = Types<Pow, Exp, Log>;

}  // namespace torchext
