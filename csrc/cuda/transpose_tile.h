#pragma once

#include <bit>

#include "cuda/launch.h"

namespace torchext::cuda {

// A tile in shared memory, which warps read down its columns and write along its rows. Each word's bank is mixed with
// its column, so that a warp touches 32 different banks both ways.
class TransposeTile {
 public:
  static constexpr int kElements = 1024;

  struct Cell {
    int column, row;
  };

  // As square as the extents allow.
  TransposeTile(int64_t all_columns, int64_t all_rows) {
    const unsigned rows = power_of_two_for(all_rows, kElements / power_of_two_for(all_columns, 32));
    row_bits_ = std::countr_zero(rows);
    column_bits_ = std::countr_zero<unsigned>(power_of_two_for(all_columns, kElements / rows));
  }

  TX_INLINE int columns() const { return 1 << column_bits_; }
  TX_INLINE int rows() const { return 1 << row_bits_; }

  // Cells past the tile's end have a column or row out of range.
  TX_INLINE Cell to_read(int i) const { return {i >> row_bits_, i & (rows() - 1)}; }
  TX_INLINE Cell to_write(int i) const { return {i & (columns() - 1), i >> column_bits_}; }

  TX_INLINE int word(int column, int row) const {
    // Within a warp that writes, these are the bits of the column that lie above the bank's.
    const int varying = lesser(column_bits_, 5), in_bank = lesser(varying, row_bits_ < 5 ? 5 - row_bits_ : 0);
    const int mix = (column & ((1 << varying) - 1)) >> in_bank << (5 - varying);
    return (column << row_bits_ | row) ^ mix;
  }

 private:
  int column_bits_, row_bits_;
};

}  // namespace torchext::cuda
