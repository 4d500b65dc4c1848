#pragma once

// Several vectors that a functor treats as one. A costly functor is one long chain of dependent steps, longer than
// the processor looks ahead; a bundle puts independent chains side by side.

#include "cpu/simd/vector.h"

namespace torchext {

template <class V, int N>
struct Bundle {
  V part[N];
};

template <int N, class Compute>
TX_INLINE auto bundle(Compute compute) {
  return [&]<int... kPart>(std::integer_sequence<int, kPart...>) TX_LAMBDA {
    return Bundle<decltype(compute(0)), N>{{compute(kPart)...}};
  }(std::make_integer_sequence<int, N>());
}

#define TX_EACH_PART(N, expression) bundle<N>([&](int i) TX_LAMBDA { return expression; })

// A constant beside a bundle takes the type of its lanes, as it does beside a vector.
#define TX_BUNDLE_OPERATOR(op)                                                     \
  template <class V, int N>                                                        \
  TX_INLINE auto operator op(Bundle<V, N> a, Bundle<V, N> b) {                     \
    return TX_EACH_PART(N, a.part[i] op b.part[i]);                                \
  }                                                                                \
  template <class V, int N>                                                        \
  TX_INLINE auto operator op(Bundle<V, N> a, std::type_identity_t<Element<V>> b) { \
    return TX_EACH_PART(N, a.part[i] op b);                                        \
  }
TX_BUNDLE_OPERATOR(+)
TX_BUNDLE_OPERATOR(-)
TX_BUNDLE_OPERATOR(*)
TX_BUNDLE_OPERATOR(/)
TX_BUNDLE_OPERATOR(&)
TX_BUNDLE_OPERATOR(|)
TX_BUNDLE_OPERATOR(^)
TX_BUNDLE_OPERATOR(<<)
TX_BUNDLE_OPERATOR(>>)
TX_BUNDLE_OPERATOR(==)
TX_BUNDLE_OPERATOR(!=)
TX_BUNDLE_OPERATOR(<)
TX_BUNDLE_OPERATOR(>)
TX_BUNDLE_OPERATOR(>=)
#undef TX_BUNDLE_OPERATOR

template <class V, int N>
TX_INLINE auto operator-(Bundle<V, N> a) {
  return TX_EACH_PART(N, -a.part[i]);
}
template <class V, int N>
TX_INLINE auto operator!(Bundle<V, N> a) {
  return TX_EACH_PART(N, !a.part[i]);
}

template <class M, class V, int N>
TX_INLINE Bundle<V, N> select(Bundle<M, N> mask, Bundle<V, N> yes, Bundle<V, N> no) {
  return TX_EACH_PART(N, select(mask.part[i], yes.part[i], no.part[i]));
}

template <class V, int N>
struct Lanes<Bundle<V, N>> {
  using B = Bundle<V, N>;
  using One = Lanes<V>;
  using Element = typename One::Element;
  using Signed = Bundle<typename One::Signed, N>;
  using Unsigned = Bundle<typename One::Unsigned, N>;

  static TX_INLINE B splat(Element x) { return TX_EACH_PART(N, ((void)i, One::splat(x))); }
  static TX_INLINE B fma(B a, B b, B c) { return TX_EACH_PART(N, One::fma(a.part[i], b.part[i], c.part[i])); }
  static TX_INLINE B trunc(B x) { return TX_EACH_PART(N, One::trunc(x.part[i])); }
  static TX_INLINE B lookup(const Element* table, Signed index) {
    return TX_EACH_PART(N, One::lookup(table, index.part[i]));
  }

  static TX_INLINE bool any(B mask) {
    V all = mask.part[0];
    TX_UNROLL for (int i = 1; i < N; ++i) all |= mask.part[i];
    return One::any(all);
  }
};

#undef TX_EACH_PART

}  // namespace torchext
