#pragma once

#include "core/labels.h"
#include "cuda/elements.h"

namespace torchext::cuda {

struct LabelReader {
  const char* data;
  Dtype dtype;
  LabelRule rule;

  // `offset` is in bytes.
  TX_INLINE int64_t at(int64_t offset) const {
    const uint64_t index = read_bits(data + offset, size_of(dtype)).low;
    const int64_t label = dtype == Dtype::U64 ? rule.resolve(index) : rule.resolve(decode<int64_t>(index, dtype));
    if (label == kOffLabel && rule.out_of_range == OutOfRange::Error) {
      fail(
          "one_hot: an index is out of range; expected one in [0, depth), or pass ignore_index, out_of_range='off' or "
          "out_of_range='wrap'");
    }
    return label;
  }
};

}  // namespace torchext::cuda
