#pragma once

// The loop for one result that is summed down the columns. It takes several columns at once, and reads a value that
// is broadcast along a row straight from its tensor.

#include "cpu/kernels/tile_loop.h"

namespace torchext::cpu::TX_ISA {
namespace {

template <class Face, class T, Slot kResult>
class ColumnLoop {
  using V = Vector<T>;
  static constexpr int kCount = kLanes<T>;
  static constexpr int kWide = kVectorBytes == 64 ? 4 : 2;

 public:
  static void run(const Tile& tile) {
    ColumnLoop loop;
    loop.face_.functor.settings = tile.settings;
    Cursor start = loop.steps_.open(tile);
    loop.rows_ = tile.rows, loop.whole_sums_ = tile.whole_sums;
    const bool prefetch = tile.prefetch;
    int64_t left = tile.columns;
    for (; left >= kWide * kCount; left -= kWide * kCount) loop.template columns<kWide>(start, prefetch, Whole{});
    for (; left >= kCount; left -= kCount) loop.template columns<1>(start, prefetch, Whole{});
    if (left) loop.template columns<1>(start, false, Part{static_cast<int>(left)});
  }

 private:
  template <int kWidth, bool kZeroRule, class Access>
  TX_INLINE Bundle<V, kWidth> sum_block(Cursor& cursor, int64_t count, Access access) const {
    Bundle<V, kWidth> block = {};
#pragma GCC unroll 1
    for (; count > 0; --count, cursor.move(steps_.down)) {
      const auto load = [&](int slot) TX_LAMBDA {
        const char* from = cursor.at[slot];
        if (!steps_.along[slot]) return splat<Bundle<V, kWidth>>(Whole::load<T>(from));
        return bundle<kWidth>([&](int i) TX_LAMBDA { return access.template load<V>(from + i * sizeof(V)); });
      };
      const auto a = load(kA), b = load(kB), c = load(kC);
      block = block + bundle<kWidth>([&](int i) TX_LAMBDA {
                if constexpr (kIsBackward<Face>) {
                  const Pair<V> pair = kZeroRule ? face_(a.part[i], b.part[i], c.part[i])
                                                 : face_.functor.gradients(c.part[i], a.part[i], b.part[i]);
                  return kResult == kOut ? pair.first : pair.second;
                } else {
                  return face_(a.part[i], b.part[i], c.part[i]);
                }
              });
    }
    if constexpr (std::is_same_v<Access, Part>) block.part[0] = select(access.template used<V>(), block.part[0], V{});
    return block;
  }

  template <int kWidth, class Access>
  TX_INLINE void columns(Cursor& start, bool prefetch, Access access) const {
    Cursor cursor = start;
    Total<V> totals[kWidth];
    for (int64_t left = rows_; left > 0; left -= kBlockTerms) {
      [[maybe_unused]] Cursor again = cursor;
      const int64_t count = lesser(left, kBlockTerms);
      auto block = sum_block<kWidth, false>(cursor, count, access);
      if constexpr (kHasZeroRule<Face>) {
        if (TX_RARELY(any(block != block))) block = sum_block<kWidth, true>(again, count, access);
      }
      if (whole_sums_) {
        TX_UNROLL for (int i = 0; i < kWidth; ++i, start.move(steps_.along))
            access.store(start.at[kResult], block.part[i]);
        return;
      }
      TX_UNROLL for (int i = 0; i < kWidth; ++i) totals[i].add(block.part[i]);
    }
    TX_UNROLL for (int i = 0; i < kWidth; ++i, start.move(steps_.along)) {
      totals[i].template add_to<kSumColumns>(start.at[kResult]);
      if (prefetch && i * sizeof(V) % 64 == 0) steps_.prefetch(start, rows_);
    }
  }

  Face face_;
  Steps steps_;
  int64_t rows_;
  bool whole_sums_;
};

}  // namespace
}  // namespace torchext::cpu::TX_ISA
