#pragma once

#include <pybind11/pybind11.h>

#include <string>

namespace torchext::python {

// A function that calls an op for about the cost of a built-in, where `torch.ops` takes a microsecond more. It takes
// every argument by position, and `out` last if the op has one. It returns None unless all are plain values that fit
// an overload and no `__torch_function__` mode is active; the caller then goes through `torch.ops`.
pybind11::object fast_call(const std::string& op);

}  // namespace torchext::python
