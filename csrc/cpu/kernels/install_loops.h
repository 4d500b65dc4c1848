#pragma once

// Which loops are built for a functor. See Note [Tiles].

#include "cpu/kernels/coded_loop.h"
#include "cpu/kernels/column_loop.h"
#include "cpu/kernels/install.h"

namespace torchext::cpu::TX_ISA {
namespace {

template <class Face, class T>
void install_face(TileLoops& loops) {
  using F = decltype(Face::functor);
  using V = Vector<T>;
  constexpr bool kBackward = kIsBackward<Face>;
  constexpr bool kTwoResults = std::is_same_v<decltype(Face{}(V{}, V{}, V{})), Pair<V>> && F::kSecondGradient;
  // Beside a costly functor a separate pass to sum costs little, and its loops would take long to build.
  constexpr bool kSums = !F::kByteResult && F::kCost == 1 && (Real<V> || F::kId == FunctorId::Identity);
  const auto add = [&]<Sink kFirst, Sink kSecond>() {
    // Sums of integers wrap.
    using Term = std::conditional_t<!Real<V> && (kFirst > kStore), Element<Unsigned<V>>, T>;
    if constexpr (sums_columns_alone(kFirst, kSecond)) {
      constexpr Slot kResult = kFirst == kUnused ? kSecondOut : kOut;
      loops.by_sinks[kFirst][kSecond] = ColumnLoop<Face, Term, kResult>::run;
    } else {
      loops.by_sinks[kFirst][kSecond] = Loop<Face, Term, kFirst, kSecond>::run;
    }
  };
  const auto add_sink = [&]<Sink kSink>() {
    if constexpr (kBackward || !kTwoResults) add.template operator()<kSink, kUnused>();
    if constexpr (kTwoResults) add.template operator()<kSink, kSink>();
    if constexpr (kTwoResults && kBackward) {
      add.template operator()<kUnused, kSink>();
      add.template operator()<kStore, kSink>();
      add.template operator()<kSink, kStore>();
    }
  };
  loops.cost = F::kCost;
  loops.byte_result = F::kByteResult;
  add_sink.template operator()<kStore>();
  if constexpr (!kBackward && F::kCost <= 2 && std::is_same_v<T, float> && requires(V x) { F{}.value(x, x); }) {
    loops.by_codec[kFloat16] = coded_loop<F, T, HalfCodec<Float16>>;
    loops.by_codec[kBFloat16] = coded_loop<F, T, HalfCodec<BFloat16>>;
    if constexpr (F::kTakesCodes) loops.by_codec[kCodes] = coded_loop<F, T, ByteCodec>;
  }
  if constexpr (!kBackward && std::is_same_v<T, typename F::Widened>) {
    loops.by_codec[kUint8] = coded_loop<F, T, IntegerCodec<uint8_t, T>>;
    loops.by_codec[kInt8] = coded_loop<F, T, IntegerCodec<int8_t, T>>;
    loops.by_codec[kInt16] = coded_loop<F, T, IntegerCodec<int16_t, T>>;
    loops.by_codec[kInt32] = coded_loop<F, T, IntegerCodec<int32_t, T>>;
  }
  if constexpr (kSums) {
    add_sink.template operator()<kSumRows>();
    add_sink.template operator()<kSumColumns>();
  }
}

template <class Functors>
void install_functors(Kernels& table) {
  Functors::each([&]<class F>() {
    F::Compute::each([&]<class T>() {
      install_face<Forward<F>, T>(table.loops(false, F::kId, dtype_of<T>));
      if constexpr (Differentiable<F, Vector<T>>) install_face<Backward<F>, T>(table.loops(true, F::kId, dtype_of<T>));
    });
  });
}

}  // namespace
}  // namespace torchext::cpu::TX_ISA
