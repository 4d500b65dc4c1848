#pragma once

// The stages between an operand's memory and a tile. See Note [Tiles].

#include "cpu/kernels.h"

namespace torchext::cpu {

constexpr int64_t kBufferBytes = 8 << 10;

struct Buffer {
  alignas(64) char bytes[kBufferBytes];
  Buffer() {}
};

// A two-dimensional block in memory.
struct View {
  char* data;
  int64_t row, column;  // strides in bytes
};

class Pipeline {
 public:
  Pipeline() {}

  // From an input's dtype to `compute`.
  void open_input(const Operand& input, Dtype compute);

  // From `computed`, by way of `result`, to an output's dtype.
  void open_output(Dtype computed, Dtype result, const Operand& output);

  // From `computed`, by way of `result`, to `terms`.
  void open_terms(Dtype computed, Dtype result, Dtype terms);

  bool empty() const { return count_ == 0; }
  int first_size() const { return sizes_[0]; }
  int last_size() const { return sizes_[count_]; }
  int widest() const { return widest_; }

  // The codec that does all of this, or else kCodecs.
  Codec codec() const;

  // Carries a block that fits a buffer at its widest.
  void run(View from, View to, int64_t rows, int64_t columns, Buffer (&spare)[2]) const;

 private:
  void start(Dtype dtype, const Operand* operand);
  void append(Stage stage, Dtype produces);
  void convert_to(Dtype target);

  static constexpr int kMostStages = 6;
  Stage stages_[kMostStages];
  int sizes_[kMostStages + 1];
  int count_, widest_;
  Dtype current_;
  const Operand* operand_;
};

// Stands in for the operands that a functor ignores.
extern const Stream kUnusedStream;

// Adds the rows or columns of dense terms to their totals, of which only those of rows have a stride.
void add_terms(Sink sink, Dtype dtype, const char* terms, View totals, int64_t rows, int64_t columns);

// Copies a block whose elements have the given size.
inline void copy_block(int size, View from, View to, int64_t rows, int64_t columns) {
  kernels().run(size, {from.data, to.data, {columns, rows, 1}, {from.column, from.row, 0}, {to.column, to.row, 0}});
}

}  // namespace torchext::cpu
