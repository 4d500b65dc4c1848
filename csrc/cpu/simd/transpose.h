#pragma once

// Note [Transposing in registers]
// Zipping the first half of K vectors with the second half, log2(K) times, interleaves them. Zips that stay inside
// 16-byte lanes are cheap on every ISA, so elements are zipped there first, and whole lanes are put in order after.
// Zipping only rotates the bits of an element's index, so the inverse is the rest of that rotation.

#include "cpu/simd/vector.h"

namespace torchext {

template <int kSize, int kCount = kVectorBytes / kSize>
using Raw = Vector<typename IntegerOfSize<kSize>::Unsigned, kCount>;

namespace transposing {

template <class V>
constexpr int kLaneCount = sizeof(V) / 16;

// Takes runs of kRun elements in turn from two vectors of kCount, within spans of kSpan elements.
template <int kCount, int kSpan, int kRun, bool kUpper>
struct Zip {
  static constexpr int at(int i) {
    const int run = i % kSpan / kRun;
    return run % 2 * kCount + i / kSpan * kSpan + kUpper * kSpan / 2 + run / 2 * kRun + i % kRun;
  }
};

// Zips kVectors vectors log2(kWays) times.
template <int kVectors, int kWays, bool kLanesWhole, class V>
TX_INLINE void zip(V* v) {
  if constexpr (kVectors > 1 && kWays > 1) {
    using Unit = std::conditional_t<kLanesWhole, Raw<8, sizeof(V) / 8>, V>;
    constexpr int kCount = Lanes<Unit>::kCount;
    constexpr int kSpan = kLanesWhole ? kCount : kCount / kLaneCount<V>;
    constexpr int kRun = kLanesWhole ? 2 : 1;
    V next[kVectors];
    TX_UNROLL for (int i = 0; i < kVectors / 2; ++i) {
      const Unit a = (Unit)v[i], b = (Unit)v[i + kVectors / 2];
      next[2 * i] = (V)shuffle<Zip<kCount, kSpan, kRun, false>>(a, b);
      next[2 * i + 1] = (V)shuffle<Zip<kCount, kSpan, kRun, true>>(a, b);
    }
    zip<kVectors, kWays / 2, kLanesWhole>(next);
    TX_UNROLL for (int i = 0; i < kVectors; ++i) v[i] = next[i];
  }
}

// Treats the vectors as kRows rows, and lists them by columns.
template <int kRows, int K, class V>
TX_INLINE void regroup(V (&v)[K]) {
  V next[K];
  TX_UNROLL for (int i = 0; i < K; ++i) next[i % (K / kRows) * kRows + i / (K / kRows)] = v[i];
  TX_UNROLL for (int i = 0; i < K; ++i) v[i] = next[i];
}

}  // namespace transposing

// From K rows of one vector each, to their columns of K elements end to end.
template <int K, class V>
TX_INLINE void interleave(V (&v)[K]) {
  using namespace transposing;
  constexpr int kInLane = lesser<int>(K, 16 / sizeof(Element<V>)), kAcross = lesser(K, kLaneCount<V>);
  TX_UNROLL for (int i = 0; i < K; i += kInLane) zip<kInLane, kInLane, false>(v + i);
  regroup<K / kInLane>(v);
  TX_UNROLL for (int i = 0; i < K; i += kAcross) zip<kAcross, kAcross, true>(v + i);
  regroup<K / kAcross>(v);
}

template <int K, class V>
TX_INLINE void deinterleave(V (&v)[K]) {
  using namespace transposing;
  constexpr int kPerLane = 16 / sizeof(Element<V>), kInLane = lesser(K, kPerLane), kAcross = lesser(K, kLaneCount<V>);
  regroup<kAcross>(v);
  TX_UNROLL for (int i = 0; i < K; i += kAcross) zip<kAcross, kLaneCount<V>, true>(v + i);
  regroup<kInLane>(v);
  TX_UNROLL for (int i = 0; i < K; i += kInLane) zip<kInLane, kPerLane, false>(v + i);
}

}  // namespace torchext
