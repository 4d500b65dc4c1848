#pragma once

// Two primitives that are each other's gradient.
//
// `_one_hot` takes each value as a tensor, or else as a number. A tensor broadcasts to the result, and does not vary
// along the axes after the class axis.
//
// `_one_hot_sum` sums the weights at the hot positions over `dims`. With `rest` it stacks a second sum on that, of the
// weights at the off positions; the weights then have the one-hot's shape, and `dims` holds every axis after the class.

#include "ops/labels.h"

#define TX_ONE_HOT_PARAMETERS                                                                         \
  TX_LABEL_PARAMETERS, int64_t axis, ScalarType dtype, const MaybeTensor &on, const MaybeTensor &off, \
      const Scalar &on_number, const Scalar &off_number
#define TX_ONE_HOT_SUM_PARAMETERS                                                                         \
  TX_LABEL_PARAMETERS, int64_t axis, ScalarType dtype, const MaybeTensor &weights, c10::IntArrayRef dims, \
      bool keepdim, bool rest

namespace torchext::ops {

Output<SymInt> describe_one_hot(TX_ONE_HOT_PARAMETERS);
Output<SymInt> describe_one_hot_sum(TX_ONE_HOT_SUM_PARAMETERS);

// Through the dispatcher.
Tensor one_hot(TX_ONE_HOT_PARAMETERS);
Tensor one_hot_sum(TX_ONE_HOT_SUM_PARAMETERS);

}  // namespace torchext::ops
