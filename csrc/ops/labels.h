#pragma once

// What the one-hot ops share: indices, and the rule that makes labels of them.

#include "core/labels.h"
#include "ops/tensors.h"

#define TX_LABEL_SCHEMA "Tensor indices, SymInt depth, int? ignore_index, str out_of_range"
#define TX_LABEL_PARAMETERS const Tensor &indices, SymInt depth, std::optional<int64_t> ignore_index, Name out_of_range
#define TX_LABEL_ARGUMENTS indices, depth, ignore_index, out_of_range

namespace torchext::ops {

void check_indices(Name function, const Tensor& indices);

// Checks the arguments, and returns the one-hot's shape. `axis` is made non-negative.
Dims<SymInt> one_hot_shape(Name function, TX_LABEL_PARAMETERS, int64_t& axis);

// `depth`, or else one more than the largest index.
SymInt depth_or_inferred(Name function, const Tensor& indices, const std::optional<SymInt>& depth,
                         std::optional<int64_t> ignore_index);

// Indices that a kernel can read.
class LabelSource {
 public:
  LabelSource(Name function, TX_LABEL_PARAMETERS);

  // Raises for the index that a driver refused, if there is one.
  void report(std::optional<int64_t> position) const;
  void check() const;

  // The label of each index, as int64 or float32.
  Tensor resolve(ScalarType dtype) const;

  Tensor tensor;
  Labels labels;

 private:
  Name function_;
};

}  // namespace torchext::ops
