#include "cpu/pipeline.h"

#include <algorithm>

namespace torchext::cpu {
namespace {

constexpr Operand kPlainOperand;

// Below this, one call for each row costs more than gathering the rows first.
constexpr int64_t kShortestRow = 32;

alignas(64) char unused[64];

}  // namespace

const Stream kUnusedStream = {unused, 0, 0};

void add_terms(Sink sink, Dtype dtype, const char* terms, View totals, int64_t rows, int64_t columns) {
  Kernels& table = kernels();
  const int64_t totals_step = table.vector_bytes * (dtype == Dtype::F32 ? 2 : 1);
  const Stream from = {const_cast<char*>(terms), columns * size_of(dtype), table.vector_bytes};
  const Stream to = sink == kSumRows ? Stream{totals.data, totals.row, 0} : Stream{totals.data, 0, totals_step};
  table.loops(false, FunctorId::Identity, dtype)
      .by_sinks[sink][kUnused]({{from, kUnusedStream, kUnusedStream, to, kUnusedStream}, rows, columns, {}});
}

void Pipeline::start(Dtype dtype, const Operand* operand) {
  count_ = 0;
  current_ = dtype;
  operand_ = operand;
  widest_ = sizes_[0] = size_of(dtype);
}

void Pipeline::append(Stage stage, Dtype produces) {
  stages_[count_++] = stage;
  current_ = produces;
  sizes_[count_] = size_of(produces);
  widest_ = std::max(widest_, sizes_[count_]);
}

void Pipeline::convert_to(Dtype target) {
  if (current_ == target) return;
  if (is_integer(current_) && is_integer(target) && size_of(current_) == size_of(target)) {
    current_ = target;
    return;
  }
  if ((is_half(current_) || is_half(target)) && current_ != Dtype::F32 && target != Dtype::F32) convert_to(Dtype::F32);
  append(kernels().converter(current_, target), target);
}

void Pipeline::open_input(const Operand& input, Dtype compute) {
  start(input.dtype, &input);
  if (input.transform == Transform::Codes) append(kernels().dequantize, Dtype::F32);
  convert_to(compute);
  if (input.transform == Transform::Affine) append(kernels().affine[compute == Dtype::F64], compute);
  if (input.transform == Transform::Divide) append(kernels().divide[compute == Dtype::F64], compute);
}

void Pipeline::open_output(Dtype computed, Dtype result, const Operand& output) {
  start(computed, &output);
  convert_to(result);
  if (output.transform == Transform::Affine) append(kernels().affine[result == Dtype::F64], result);
  if (output.transform == Transform::Codes) append(kernels().quantize, output.dtype);
  if (output.transform == Transform::Divide) {
    convert_to(Dtype::F64);
    append(kernels().divide[true], Dtype::F64);
  }
  if (output.summed && is_half(output.dtype)) {
    convert_to(Dtype::F64);
    append(kernels().round_to_odd, Dtype::F32);
  }
  convert_to(output.dtype);
}

void Pipeline::open_terms(Dtype computed, Dtype result, Dtype terms) {
  start(computed, &kPlainOperand);
  convert_to(result);
  convert_to(terms);
}

Codec Pipeline::codec() const {
  if (count_ != 1) return kCodecs;
  if (operand_->transform == Transform::Codes) return kCodes;
  switch (operand_->dtype) {
    case Dtype::F16: return kFloat16;
    case Dtype::BF16: return kBFloat16;
    case Dtype::U8: return kUint8;
    case Dtype::I8: return kInt8;
    case Dtype::I16: return kInt16;
    case Dtype::I32: return kInt32;
    default: return kCodecs;
  }
}

void Pipeline::run(View from, View to, int64_t rows, int64_t columns, Buffer (&spare)[2]) const {
  if (count_ == 0) return copy_block(sizes_[0], from, to, rows, columns);
  if (columns == 1 && rows > 1) return run({from.data, 0, from.row}, {to.data, 0, to.row}, 1, rows, spare);

  int turn = 0;
  const auto next_buffer = [&](int size) { return View{spare[turn++ % 2].bytes, columns * size, size}; };
  const auto dense = [&](View view, int size) { return rows == 1 || view.row == columns * size; };
  const auto in_runs = [&](View view, int size) {
    return (columns == 1 || view.column == size) && (dense(view, size) || columns >= kShortestRow);
  };

  if (!in_runs(from, sizes_[0])) {
    const View gathered = next_buffer(sizes_[0]);
    copy_block(sizes_[0], from, gathered, rows, columns);
    from = gathered;
  }
  for (int i = 0; i < count_; ++i) {
    const View next = i + 1 == count_ && in_runs(to, last_size()) ? to : next_buffer(sizes_[i + 1]);
    if (dense(from, sizes_[i]) && dense(next, sizes_[i + 1])) {
      stages_[i](from.data, next.data, rows * columns, *operand_);
    } else {
      for (int64_t r = 0; r < rows; ++r)
        stages_[i](from.data + r * from.row, next.data + r * next.row, columns, *operand_);
    }
    from = next;
  }
  if (from.data != to.data) copy_block(last_size(), from, to, rows, columns);
}

}  // namespace torchext::cpu
