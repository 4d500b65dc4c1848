#pragma once

// The loop that every functor runs in. See Note [Tiles].

#include "cpu/kernels.h"
#include "cpu/simd/bundle.h"
#include "cpu/simd/memory.h"
#include "cpu/simd/widths.h"

namespace torchext::cpu::TX_ISA {
namespace {

template <class Face>
constexpr bool kIsBackward = std::is_same_v<Face, Backward<decltype(Face::functor)>>;

// The rule only removes NaNs, so a lone sum first tries without it.
template <class Face>
constexpr bool kHasZeroRule = kIsBackward<Face> && !decltype(Face::functor)::kFiniteSlopes;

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

struct Steps {
  int64_t down[kSlots], along[kSlots];

  TX_INLINE Cursor open(const Tile& tile) {
    Cursor start;
    TX_UNROLL for (int slot = 0; slot < kSlots; ++slot) {
      start.at[slot] = tile.streams[slot].data;
      down[slot] = tile.streams[slot].row;
      along[slot] = tile.streams[slot].step;
    }
    return start;
  }

  // Walking down columns hides from the hardware that each row is read in order.
  TX_INLINE void prefetch(const Cursor& start, int64_t rows) const {
    TX_UNROLL for (int slot = 0; slot < kSlots; ++slot) {
      if (!down[slot] || !along[slot]) continue;
      for (int64_t i = rows; i < 2 * rows; ++i) __builtin_prefetch(start.at[slot] + i * down[slot], 0, 2);
    }
  }
};

template <class Face, class T, Sink kFirst, Sink kSecond>
class Loop {
  using V = Vector<T>;
  using F = decltype(Face::functor);
  static constexpr int kCount = kLanes<T>;
  // With fewer registers than AVX-512 has, the spills cost what the bundle gains.
  static constexpr int kBundle = Real<V> && F::kCost >= 8 && kVectorBytes == 64 ? 4 : 1;

 public:
  static void run(const Tile& tile) {
    Loop loop;
    Cursor start = loop.steps_.open(tile);
    loop.face_.functor.settings = tile.settings;
    const int64_t rows = tile.rows, vectors = tile.columns / kCount;
    [[maybe_unused]] const bool bypass = tile.bypass;
    const Part tail = {static_cast<int>(tile.columns % kCount)};

    if constexpr (kFirst == kSumColumns || kSecond == kSumColumns) {
      for (int64_t i = 0; i < vectors; ++i, start.move(loop.steps_.along)) {
        if (tile.prefetch) loop.steps_.prefetch(start, rows);
        loop.column(start, rows, Whole{});
      }
      if (tail.count) loop.column(start, rows, tail);
    } else {
      for (int64_t i = 0; i < rows; ++i, start.move(loop.steps_.down)) loop.row(start, vectors, tail, bypass);
    }
  }

 private:
  // Runs the functor on one vector, stores what is to be stored, and returns what may be summed.
  template <bool kZeroRule = true, class Access>
  TX_INLINE Pair<V> step(Cursor& cursor, const int64_t (&steps)[kSlots], Access access) const {
    const Cursor here = cursor;
    cursor.move(steps);
    const V a = access.template load<V>(here.at[kA]), b = access.template load<V>(here.at[kB]),
            c = access.template load<V>(here.at[kC]);
    if constexpr (!kZeroRule) return face_.functor.gradients(c, a, b);
    const auto result = face_(a, b, c);
    using Result = std::remove_const_t<decltype(result)>;
    if constexpr (std::is_same_v<Result, Pair<V>>) {
      if constexpr (kFirst == kStore) access.store(here.at[kOut], result.first);
      if constexpr (kSecond == kStore) access.store(here.at[kSecondOut], result.second);
      return result;
    } else if constexpr (!F::kByteResult) {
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

  TX_INLINE void step_bundle(Cursor& cursor) const {
    const auto load = [&](int slot) TX_LAMBDA {
      return bundle<kBundle>([&](int i) TX_LAMBDA { return Whole::load<V>(cursor.at[slot] + i * steps_.along[slot]); });
    };
    const auto result = face_(load(kA), load(kB), load(kC));
    TX_UNROLL for (int i = 0; i < kBundle; ++i, cursor.move(steps_.along)) {
      if constexpr (requires { result.first; }) {
        if constexpr (kFirst == kStore) Whole::store(cursor.at[kOut], result.first.part[i]);
        if constexpr (kSecond == kStore) Whole::store(cursor.at[kSecondOut], result.second.part[i]);
      } else {
        Whole::store(cursor.at[kOut], result.part[i]);
      }
    }
  }

  TX_INLINE void step_masks(Cursor& cursor) const {
    char* to = cursor.at[kOut];
    Mask<V> masks[kMaskGroup<V>];
    TX_UNROLL for (int i = 0; i < kMaskGroup<V>; ++i, cursor.move(steps_.along)) {
      masks[i] = face_(Whole::load<V>(cursor.at[kA]), Whole::load<V>(cursor.at[kB]), V{});
    }
    Whole::store(to, group_bytes(masks));
  }

  // Adds a block's terms in trees of four.
  template <bool kZeroRule, class Access>
  TX_INLINE Pair<V> sum_block(Cursor& cursor, const int64_t (&steps)[kSlots], int64_t count, Access access) const {
    const auto term = [&]() TX_LAMBDA { return step<kZeroRule>(cursor, steps, access); };
    Pair<V> block = {V{}, V{}};
#pragma GCC unroll 1
    for (; count >= 4; count -= 4) {
      const Pair<V> p = term(), q = term(), r = term(), s = term();
      block.first += (p.first + q.first) + (r.first + s.first);
      block.second += (p.second + q.second) + (r.second + s.second);
    }
#pragma GCC unroll 1
    for (; count > 0; --count) {
      const Pair<V> p = term();
      block.first += p.first, block.second += p.second;
    }
    if constexpr (std::is_same_v<Access, Part>) {
      return {select(access.template used<V>(), block.first, V{}),
              select(access.template used<V>(), block.second, V{})};
    }
    return block;
  }

  template <class Access>
  TX_INLINE void sum(Cursor& cursor, const int64_t (&steps)[kSlots], int64_t count, Access access,
                     Pair<Total<V>>& totals) const {
    constexpr bool kHopeful =
        kHasZeroRule<Face> && (kFirst == kUnused || kSecond == kUnused) && std::is_same_v<Access, Whole>;
    for (; count > 0; count -= kBlockTerms) {
      [[maybe_unused]] Cursor start = cursor;
      Pair<V> block = sum_block<!kHopeful>(cursor, steps, lesser(count, kBlockTerms), access);
      if constexpr (kHopeful) {
        const V lone = kFirst == kUnused ? block.second : block.first;
        if (TX_RARELY(any(lone != lone))) block = sum_block<true>(start, steps, lesser(count, kBlockTerms), access);
      }
      totals.first.add(block.first);
      totals.second.add(block.second);
    }
  }

  static TX_INLINE void finish(const Cursor& start, const Pair<Total<V>>& totals) {
    totals.first.template add_to<kFirst>(start.at[kOut]);
    totals.second.template add_to<kSecond>(start.at[kSecondOut]);
  }

  TX_INLINE void row(const Cursor& start, int64_t vectors, Part tail, [[maybe_unused]] bool bypass) const {
    Cursor cursor = start;
    if constexpr (kFirst == kSumRows || kSecond == kSumRows) {
      Pair<Total<V>> totals;
      sum(cursor, steps_.along, vectors, Whole{}, totals);
      if (tail.count) sum(cursor, steps_.along, 1, tail, totals);
      finish(start, totals);
    } else {
      if constexpr (kBundle > 1) {
        for (; vectors >= kBundle; vectors -= kBundle) step_bundle(cursor);
      }
      if constexpr (F::kCost <= 2 && !F::kByteResult) {
        if (bypass && Streaming::suits(cursor.at[kOut]) && Streaming::suits(cursor.at[kSecondOut])) {
          for (; vectors > 0; --vectors) step(cursor, steps_.along, Streaming{});
        }
      }
      if constexpr (F::kByteResult && kMaskGroup<V> > 1 && requires(V x) { F{}.value(x, x); }) {
        for (; vectors >= kMaskGroup<V>; vectors -= kMaskGroup<V>) step_masks(cursor);
      }
      if constexpr (F::kCost == 1 && !kIsBackward<Face> && Real<V>) {
        for (; vectors >= 2; vectors -= 2) step(cursor, steps_.along, Whole{}), step(cursor, steps_.along, Whole{});
      }
      for (int64_t i = 0; i < vectors; ++i) step(cursor, steps_.along, Whole{});
      if (kCount > 1 && tail.count) step(cursor, steps_.along, tail);
    }
  }

  template <class Access>
  TX_INLINE void column(const Cursor& start, int64_t rows, Access access) const {
    Cursor cursor = start;
    Pair<Total<V>> totals;
    sum(cursor, steps_.down, rows, access, totals);
    finish(start, totals);
  }

  Face face_;
  Steps steps_;
};

}  // namespace
}  // namespace torchext::cpu::TX_ISA
