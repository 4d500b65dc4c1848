#pragma once

// The one loop that every functor runs in. See Note [Tiles].

#include "cpu/kernels/install.h"
#include "cpu/simd/memory.h"
#include "cpu/simd/widths.h"

namespace torchext::cpu::TX_ISA {
namespace {

// A running sum of vectors, in the totals' type.
template <class V>
struct Total {
  using Wide = std::conditional_t<Real<V>, Doublev, V>;
  static constexpr bool kSplit = std::is_same_v<V, Floatv>;
  static constexpr int kBytes = (kSplit + 1) * sizeof(Wide);
  Wide low = {}, high = {};

  TX_INLINE void add(V x) {
    if constexpr (kSplit) {
      const Pair<Doublev> halves = to_doubles(x);
      low += halves.first;
      high += halves.second;
    } else {
      low += x;
    }
  }

  template <Sink kSink>
  TX_INLINE void add_to(char* totals) const {
    if constexpr (kSink == kSumRows) {
      *reinterpret_cast<Element<Wide>*>(totals) += sum_of_lanes(kSplit ? low + high : low);
    } else if constexpr (kSink == kSumColumns) {
      Whole::store(totals, Whole::load<Wide>(totals) + low);
      if constexpr (kSplit) Whole::store(totals + sizeof(Wide), Whole::load<Wide>(totals + sizeof(Wide)) + high);
    }
  }
};

struct Cursor {
  char* at[kSlots];

  TX_INLINE void move(const int64_t (&steps)[kSlots]) {
    TX_UNROLL for (int slot = 0; slot < kSlots; ++slot) at[slot] += steps[slot];
  }
};

template <class Face, class T, Sink kFirst, Sink kSecond>
class Loop {
  using V = Vector<T>;
  static constexpr int kCount = kLanes<T>;

 public:
  static void run(const Tile& tile) {
    Loop loop;
    Cursor start;
    loop.face_.functor.settings = tile.settings;
    TX_UNROLL for (int slot = 0; slot < kSlots; ++slot) {
      start.at[slot] = tile.streams[slot].data;
      loop.down_[slot] = tile.streams[slot].row;
      loop.along_[slot] = tile.streams[slot].step;
    }
    const int64_t rows = tile.rows, vectors = tile.columns / kCount;
    const Part tail = {static_cast<int>(tile.columns % kCount)};

    if constexpr (kFirst == kSumColumns || kSecond == kSumColumns) {
      for (int64_t i = 0; i < vectors; ++i, start.move(loop.along_)) loop.column(start, rows, Whole{});
      if (tail.count) loop.column(start, rows, tail);
    } else {
      for (int64_t i = 0; i < rows; ++i, start.move(loop.down_)) loop.row(start, vectors, tail);
    }
  }

 private:
  // Runs the functor on one vector, stores what is to be stored, and returns what may be summed.
  template <class Access>
  TX_INLINE Pair<V> step(Cursor& cursor, const int64_t (&steps)[kSlots], Access access) const {
    const Cursor here = cursor;
    cursor.move(steps);
    const auto result = face_(access.template load<V>(here.at[kA]), access.template load<V>(here.at[kB]),
                              access.template load<V>(here.at[kC]));
    using Result = std::remove_const_t<decltype(result)>;
    if constexpr (std::is_same_v<Result, Pair<V>>) {
      if constexpr (kFirst == kStore) access.store(here.at[kOut], result.first);
      if constexpr (kSecond == kStore) access.store(here.at[kSecondOut], result.second);
      return result;
    } else if constexpr (!decltype(face_.functor)::kByteResult) {
      if constexpr (kFirst == kStore) access.store(here.at[kOut], result);
      return {result, V{}};
    } else if constexpr (std::is_same_v<Result, Mask<V>>) {
      access.store(here.at[kOut], mask_bytes(result));
      return {V{}, V{}};
    } else {
      access.store(here.at[kOut], low_bytes(result));
      return {V{}, V{}};
    }
  }

  // Four terms at a time are added as a tree, in the compute type, before they join the totals.
  template <class Access>
  TX_INLINE void sum(Cursor& cursor, const int64_t (&steps)[kSlots], int64_t count, Access access,
                     Pair<Total<V>>& totals) const {
    const auto add = [&](V first, V second) TX_LAMBDA {
      if constexpr (std::is_same_v<Access, Part>) {
        first = select(access.template used<V>(), first, V{});
        second = select(access.template used<V>(), second, V{});
      }
      totals.first.add(first);
      totals.second.add(second);
    };
    for (; count >= 4; count -= 4) {
      const Pair<V> p = step(cursor, steps, access), q = step(cursor, steps, access);
      const Pair<V> r = step(cursor, steps, access), s = step(cursor, steps, access);
      add((p.first + q.first) + (r.first + s.first), (p.second + q.second) + (r.second + s.second));
    }
#pragma GCC unroll 1
    for (; count > 0; --count) {
      const Pair<V> p = step(cursor, steps, access);
      add(p.first, p.second);
    }
  }

  static TX_INLINE void finish(const Cursor& start, const Pair<Total<V>>& totals) {
    totals.first.template add_to<kFirst>(start.at[kOut]);
    totals.second.template add_to<kSecond>(start.at[kSecondOut]);
  }

  TX_INLINE void row(const Cursor& start, int64_t vectors, Part tail) const {
    Cursor cursor = start;
    if constexpr (kFirst == kSumRows || kSecond == kSumRows) {
      Pair<Total<V>> totals;
      sum(cursor, along_, vectors, Whole{}, totals);
      if (tail.count) sum(cursor, along_, 1, tail, totals);
      finish(start, totals);
    } else {
      for (int64_t i = 0; i < vectors; ++i) step(cursor, along_, Whole{});
      if (kCount > 1 && tail.count) step(cursor, along_, tail);
    }
  }

  template <class Access>
  TX_INLINE void column(const Cursor& start, int64_t rows, Access access) const {
    Cursor cursor = start;
    Pair<Total<V>> totals;
    sum(cursor, down_, rows, access, totals);
    finish(start, totals);
  }

  Face face_;
  int64_t down_[kSlots], along_[kSlots];
};

template <class Face, class T>
void install_face(TileLoops& loops) {
  using F = decltype(Face::functor);
  using V = Vector<T>;
  constexpr bool kBackward = std::is_same_v<Face, Backward<F>>;
  constexpr bool kTwoResults = std::is_same_v<decltype(Face{}(V{}, V{}, V{})), Pair<V>> && F::kSecondGradient;
  // Beside a costly functor a separate pass to sum costs little, and its loops would take long to build.
  constexpr bool kSums = !F::kByteResult && F::kCost == 1 && (Real<V> || F::kId == FunctorId::Identity);
  const auto add = [&]<Sink kFirst, Sink kSecond>() {
    loops.by_sinks[kFirst][kSecond] = Loop<Face, T, kFirst, kSecond>::run;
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
