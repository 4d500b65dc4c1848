#pragma once

// The one loop that every functor runs in. See Note [Tiles].

#include "cpu/kernels/codecs.h"
#include "cpu/kernels/install.h"
#include "cpu/simd/bundle.h"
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
  using F = decltype(Face::functor);
  static constexpr int kCount = kLanes<T>;
  // With fewer registers than AVX-512 has, the spills cost what the bundle gains.
  static constexpr int kBundle = Real<V> && F::kCost >= 8 && kVectorBytes == 64 ? 4 : 1;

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
      for (int64_t i = 0; i < vectors; ++i, start.move(loop.along_)) {
        if (tile.prefetch) loop.prefetch(start, rows);
        loop.column(start, rows, Whole{});
      }
      if (tail.count) loop.column(start, rows, tail);
    } else {
      for (int64_t i = 0; i < rows; ++i, start.move(loop.down_)) loop.row(start, vectors, tail);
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
      return bundle<kBundle>([&](int i) TX_LAMBDA { return Whole::load<V>(cursor.at[slot] + i * along_[slot]); });
    };
    const auto result = face_(load(kA), load(kB), load(kC));
    TX_UNROLL for (int i = 0; i < kBundle; ++i, cursor.move(along_)) {
      if constexpr (requires { result.first; }) {
        if constexpr (kFirst == kStore) Whole::store(cursor.at[kOut], result.first.part[i]);
        if constexpr (kSecond == kStore) Whole::store(cursor.at[kSecondOut], result.second.part[i]);
      } else {
        Whole::store(cursor.at[kOut], result.part[i]);
      }
    }
  }

  // Adds up to 16 terms in the compute type, in trees of four.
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
    // The zero rule only removes NaNs, so a lone sum first tries without it.
    constexpr bool kHopeful = std::is_same_v<Face, Backward<F>> && !F::kFiniteSlopes &&
                              (kFirst == kUnused || kSecond == kUnused) && std::is_same_v<Access, Whole>;
    for (; count > 0; count -= 16) {
      [[maybe_unused]] Cursor start = cursor;
      Pair<V> block = sum_block<!kHopeful>(cursor, steps, lesser<int64_t>(count, 16), access);
      if constexpr (kHopeful) {
        const V lone = kFirst == kUnused ? block.second : block.first;
        if (TX_RARELY(any(lone != lone))) block = sum_block<true>(start, steps, lesser<int64_t>(count, 16), access);
      }
      totals.first.add(block.first);
      totals.second.add(block.second);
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
      if constexpr (kBundle > 1) {
        for (; vectors >= kBundle; vectors -= kBundle) step_bundle(cursor);
      }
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

  // Walking down columns hides from the hardware that each row is read in order.
  TX_INLINE void prefetch(const Cursor& start, int64_t rows) const {
    TX_UNROLL for (int slot = 0; slot < kSlots; ++slot) {
      if (!down_[slot] || !along_[slot]) continue;
      for (int64_t i = rows; i < 2 * rows; ++i) __builtin_prefetch(start.at[slot] + i * down_[slot], 0, 2);
    }
  }

  Face face_;
  int64_t down_[kSlots], along_[kSlots];
};

// A forward loop whose operands are floats or the codec's narrow elements, each as its stream says.
template <class F, class Coder>
void coded_loop(const Tile& tile) {
  constexpr Operand kPlain;
  const Stream a = tile.streams[kA], b = tile.streams[kB], out = tile.streams[kOut];
  const Coder a_coder(a.coded ? *a.coded : kPlain), b_coder(b.coded ? *b.coded : kPlain),
      out_coder(out.coded ? *out.coded : kPlain);
  const int64_t rows = tile.rows, columns = tile.columns;
  for (int64_t row = 0; row < rows; ++row) {
    char *at_a = a.data + row * a.row, *at_b = b.data + row * b.row, *to = out.data + row * out.row;
    for_each_vector<kLanes<float>>(columns, [&](int64_t, auto access) TX_LAMBDA {
      const auto load = [&](const Stream& stream, const Coder& coder, const char* from) TX_LAMBDA {
        return stream.coded ? coder.decode(access.template load<typename Coder::Stored>(from))
                            : access.template load<Floatv>(from);
      };
      const auto result = F{}.value(load(a, a_coder, at_a), load(b, b_coder, at_b));
      if constexpr (F::kByteResult) {
        access.store(to, mask_bytes(result));
      } else {
        out.coded ? access.store(to, out_coder.encode(result)) : access.store(to, result);
      }
      at_a += a.step, at_b += b.step, to += out.step;
    });
  }
}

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
  if constexpr (!kBackward && F::kCost <= 2 && std::is_same_v<T, float> && requires(V x) { F{}.value(x, x); }) {
    loops.by_codec[kFloat16] = coded_loop<F, HalfCodec<Float16>>;
    loops.by_codec[kBFloat16] = coded_loop<F, HalfCodec<BFloat16>>;
    if constexpr (F::kTakesCodes) loops.by_codec[kCodes] = coded_loop<F, ByteCodec>;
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
