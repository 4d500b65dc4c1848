#pragma once

// Note [Functors]
// A functor is one op's arithmetic, for every ISA and device: see Note [Vocabulary]. It has
//   value(a, b), or value(a, b, c): a V, a mask, or a Pair of results;
//   gradients(g, a, b), if it is differentiable: the upstream g times each partial derivative.

#include "core/vocabulary.h"

namespace torchext {

enum class FunctorId : uint8_t {
  Identity,
  Maximum,
  Minimum,
  SquaredDifference,
  AbsDifference,
  Multiply,
  Divide,
  DivideTrunc,
  DivideFloor,
  Equal,
  NotEqual,
  Less,
  LessEqual,
  Pow,
  One,
  Square,
  Cube,
  Fourth,
  Sqrt,
  Reciprocal,
  InverseSqrt,
  InverseSquare,
  Exp,
  Log,
  Quantize,
  Dequantize,
  HotAndRest,
};
constexpr int kFunctors = static_cast<int>(FunctorId::HotAndRest) + 1;

// What a functor learns at run time, to spare a variant of its loops.
struct Settings {
  float tie_share = 0.5;  // of the gradient, for the first operand
  float lowest_code = 0;  // 0 for uint8 codes, -128 for int8
};

template <class V>
struct Pair {
  V first, second;
};

// The defaults that a functor may override.
struct Functor {
  using Compute = Floats;
  using Widened = void;                          // what narrow integers are always computed in, if not themselves
  static constexpr int kCost = 1;                // roughly, in multiples of `maximum`
  static constexpr bool kTakesCodes = false;     // has a quantized form
  static constexpr bool kFiniteSlopes = false;   // spares the zero rule
  static constexpr bool kSecondGradient = true;  // false where b is always a number
  static constexpr bool kByteResult = false;     // a mask, or a whole number that fits a byte

  Settings settings;
};

template <class F, class V>
concept Differentiable = Real<V> && requires(F f, V x) { f.gradients(x, x, x); };

// The two faces of a functor that drivers run: three inputs, and one or two results.
template <class F>
struct Forward {
  F functor;

  template <class V>
  TX_INLINE auto operator()(V a, V b, [[maybe_unused]] V c) const {
    if constexpr (requires { functor.value(a, b); }) {
      return functor.value(a, b);
    } else {
      return functor.value(a, b, c);
    }
  }
};

template <class F>
struct Backward {
  F functor;

  template <class V>
  TX_INLINE Pair<V> operator()(V a, V b, V upstream) const {
    const Pair<V> result = functor.gradients(upstream, a, b);
    if constexpr (F::kFiniteSlopes) {
      return result;
    } else {
      // The zero rule: a zero upstream times a non-finite slope is 0.
      return {select(upstream == 0, V{}, result.first), select(upstream == 0, V{}, result.second)};
    }
  }
};

}  // namespace torchext
