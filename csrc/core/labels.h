#pragma once

#include <cstdint>
#include <type_traits>

#include "core/dtype.h"
#include "core/map_job.h"

namespace torchext {

enum class OutOfRange : uint8_t { Error, Off, Wrap };

// What an index resolves to, besides a class.
constexpr int64_t kOffLabel = -1;
constexpr int64_t kIgnoredLabel = -2;

struct LabelRule {
  int64_t depth = 0;
  OutOfRange out_of_range = OutOfRange::Error;
  bool ignores = false;
  int64_t ignore_index = 0;

  template <class Index>
  TX_INLINE int64_t resolve(Index index) const {
    const int64_t label = static_cast<int64_t>(index);
    const bool in_range = static_cast<uint64_t>(label) < static_cast<uint64_t>(depth);
    if (__builtin_expect(in_range && label != (ignores ? ignore_index : -1), 1)) return label;
    return (std::is_same_v<Index, uint64_t> ? for_uint64() : *this).resolve_any(label);
  }

  // Without a branch, for vectors.
  TX_INLINE int64_t resolve_any(int64_t index) const {
    const int64_t turn = out_of_range == OutOfRange::Wrap ? depth : 0, ignored = ignores ? -1 : 0;
    const int64_t wrapped = index + (index < 0 ? turn : 0);
    const int64_t label = static_cast<uint64_t>(wrapped) < static_cast<uint64_t>(depth) ? wrapped : kOffLabel;
    return (index == ignore_index ? ignored : 0) ? kIgnoredLabel : label;
  }

  // Those indices only seem negative.
  TX_INLINE LabelRule for_uint64() const {
    return {depth, OutOfRange::Off, ignores && ignore_index >= 0, ignore_index};
  }
};

// Contiguous indices.
struct Labels {
  const char* data;
  Dtype dtype;  // an integer type
  int64_t count;
  LabelRule rule;
};

// A value for each class and each group of rows, where either stride (in bytes) may be 0.
struct ClassValues {
  const char* data;
  int64_t outer_stride = 0, class_stride = 0;
  bool number = false;  // one element in the host's memory, whatever the device
};

// Writes a contiguous [outer, depth, inner] from [outer, inner] labels.
struct OneHotJob {
  Labels labels;
  int64_t outer, inner;
  int64_t rows_per_value;  // consecutive rows that share their values
  int element_size;
  ClassValues on, off;
  char* out;
};

// out[position, class] += weights[position, class] for each position's class. The plan covers the positions:
// slot kA has the indices, kB the weights (none means 1) and kOut the sums.
struct OneHotSumJob {
  LabelRule rule;
  Operand indices, weights, out;
  int64_t weights_class_stride, out_class_stride;
  Dtype terms;
  Plan plan;
};

}  // namespace torchext
