#pragma once

// Note [Paired logarithm]
// pow(a, b) = exp(b * log(a)) multiplies the logarithm's error by up to 88 (709 for doubles), so the logarithm is
// carried as an unevaluated sum of two floats. Both halves use a 32-entry table, which AVX-512 holds in registers,
// a short Taylor series and no division.
//   log: a = 2^k * m. With c near 1/m from the table, r = m*c - 1 is exact, and log a = k log 2 - log c + log(1 + r).
//   exp: x = (32 k + j) log(2)/32 + r, and exp x = 2^k * 2^(j/32) * exp(r).
// docs/numerics.md gives the worst errors and their inputs.

#include "core/math/floats.h"
#include "core/math/tables.h"

namespace torchext {

template <Real V>
struct Paired {
  V high, low;
};

namespace series {

// The terms of log(1 + r) from r^kPower to r^kLast, over r^kPower.
template <int kPower, int kLast, class V>
TX_INLINE V log1p(V r) {
  const V coefficient = splat<V>((kPower % 2 ? 1.0 : -1.0) / kPower);
  if constexpr (kPower == kLast) {
    return coefficient;
  } else {
    return fma(log1p<kPower + 1, kLast>(r), r, coefficient);
  }
}

// The same for exp(r).
template <int kPower, int kLast, int kFactorial, class V>
TX_INLINE V exp(V r) {
  const V coefficient = splat<V>(1.0 / kFactorial);
  if constexpr (kPower == kLast) {
    return coefficient;
  } else {
    return fma(exp<kPower + 1, kLast, kFactorial*(kPower + 1)>(r), r, coefficient);
  }
}

}  // namespace series

// Takes the bits of a positive normal number, or `normalised_bits`. The low part is below 2^-10 of the high one.
template <Real V>
TX_INLINE Paired<V> paired_log(Unsigned<V> x) {
  using F = Ieee<V>;
  using Table = Tables<Element<V>>;
  // Mantissas run from half a step below 0.75 up to 1.5, so that 1 lies in the middle of its interval.
  constexpr typename F::Bits step = typename F::Bits{1} << (F::kFraction - 5);
  const Unsigned<V> shifted = x - (F::kOne - 16 * step - step / 2);
  const Signed<V> index = bit_cast<Signed<V>>(shifted >> (F::kFraction - 5));
  const Signed<V> exponent = bit_cast<Signed<V>>(shifted) >> F::kFraction;
  const V m = bit_cast<V>(x - (bits(exponent) << F::kFraction));
  const V k = to_real<V>(exponent);

  const V r = fma(m, lookup<V>(Table::inverse(), index), splat<V>(-1));
  const V coarse = fma(k, splat<V>(Table::kLog2High), lookup<V>(Table::log_high(), index));  // exact
  const V fine = fma(k, splat<V>(Table::kLog2Low), lookup<V>(Table::log_low(), index));
  const V linear = coarse + r;
  const V half_r = r * Element<V>(-0.5);
  const V high = fma(half_r, r, linear);
  const V roundings = (coarse - linear + r) + fma(half_r, r, linear - high);
  return {high, fma(r * r * r, series::log1p<3, F::kSingle ? 6 : 12>(r), fine + roundings)};
}

// Below this, exp(x) and its inverse are normal.
template <Real V>
constexpr Element<V> kNormalExpLimit = Ieee<V>::kSingle ? 86 : 705;

// For |x| up to 8 * kNormalExpLimit: see `bounded`.
template <Real V>
TX_INLINE Scaled<V> scaled_exp(Paired<V> x) {
  using F = Ieee<V>;
  using Table = Tables<Element<V>>;
  const V rounded = fma(x.high + x.low, splat<V>(Table::kStepsPerUnit), splat<V>(F::kRounder));
  const Signed<V> steps = bit_cast<Signed<V>>(bits(rounded) - bits(splat<V>(F::kRounder)));
  const V n = rounded - F::kRounder;
  const V r = fma(n, splat<V>(-Table::kStepHigh), x.high) + fma(n, splat<V>(-Table::kStepLow), x.low);
  const V growth = fma(r * r, series::exp<2, F::kSingle ? 3 : 6, 2>(r), r + lookup<V>(Table::exp_error(), steps));
  const V base = lookup<V>(Table::exp(), steps);
  return {fma(base, growth, base), steps >> 5};
}

// Clamps an exponent so far out that no product of three floats brings its power back into range.
template <Real V>
TX_INLINE Paired<V> bounded(Paired<V> x) {
  const V limit = splat<V>(8 * kNormalExpLimit<V>);
  const Mask<V> beyond = magnitude(x.high) > limit;
  return {select(beyond, flip_sign(limit, x.high), x.high), select(beyond, V{}, x.low)};
}

// The logarithm of x, given its value where x is positive and finite.
template <Real V>
TX_INLINE V with_log_specials(V x, V ordinary) {
  const V result = select(x < Ieee<V>::kInfinity, ordinary, x);
  return select(x < 0, splat<V>(Ieee<V>::kNan), select(x == 0, splat<V>(-Ieee<V>::kInfinity), result));
}

}  // namespace torchext
