#pragma once

// The `out=` argument.

#include <c10/util/FunctionRef.h>

#include "ops/tensors.h"

namespace torchext::ops {

enum class Overlap { Refused, SameTensorAllowed };

// Checks `out` and fills it: with `write` where a kernel can reach its memory, and otherwise, as under torch.compile
// or on a device without kernels, by copying what `compute` returns.
Tensor& fill_out(Name function, Tensor& out, const Output<SymInt>& expected, c10::ArrayRef<const Tensor*> inputs,
                 Overlap overlap, c10::function_ref<bool()> write, c10::function_ref<Tensor()> compute);

}  // namespace torchext::ops
