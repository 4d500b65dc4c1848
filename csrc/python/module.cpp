// torchext._C: fast calls, the table of formats, and each primitive's `describe` for the ATen reference.

#include <torch/csrc/Exceptions.h>
#include <torch/csrc/jit/python/pybind_utils.h>
#include <torch/csrc/utils/pybind.h>

#include "cpu/kernels.h"
#include "ops/backend.h"
#include "ops/elementwise.h"
#include "ops/library.h"
#include "ops/one_hot.h"
#include "ops/quantized.h"
#include "ops/transdata.h"
#include "python/fast_call.h"

namespace torchext::python {
namespace {

namespace py = pybind11;
using namespace ops;

std::vector<SymInt> to_list(c10::SymIntArrayRef dims) { return dims.vec(); }

py::tuple to_python(const Output<SymInt>& output) {
  return py::make_tuple(to_list(output.sizes), to_list(output.strides), output.dtype);
}

// Binds a function whose parameters are those of a primitive.
template <class Result, class... Parameter>
void bind_like(py::module_& m, const char* name, const char* primitive, Result (*function)(Parameter...)) {
  m.def(name, torch::wrap_pybind_function([=](const py::args& arguments) {
          torch::jit::Stack stack =
              torch::jit::createStackForSchema(find_op(primitive).schema(), arguments, {}, std::nullopt);
          return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
            return function(
                c10::impl::ivalue_to_arg<typename c10::impl::decay_if_not_tensor<Parameter>::type, false>::call(
                    stack[kIndex])...);
          }(std::index_sequence_for<Parameter...>());
        }));
}

py::tuple elementwise_types(TX_ELEMENTWISE_PARAMETERS) {
  const Elementwise call(TX_ELEMENTWISE_ARGUMENTS);
  const Dims<SymInt> shape = call.shape<SymInt>();
  return py::make_tuple(to_python(call.output<SymInt>(shape)), to_list(shape), call.common, call.result, call.device(),
                        call.number ? torch::jit::toPyObject(call.rounded_number()) : py::none());
}

std::vector<py::tuple> elementwise_gradients(const Tensor& grad, TX_ELEMENTWISE_PARAMETERS, int64_t needs) {
  const Elementwise call(TX_ELEMENTWISE_ARGUMENTS);
  call.check_backward<SymInt>(grad, needs);
  std::vector<py::tuple> gradients;
  for (int i = 0; i < 2; ++i) {
    if (needs >> i & 1) gradients.push_back(to_python(call.gradient<SymInt>(i)));
  }
  return gradients;
}

py::tuple conversion(TX_TRANSDATA_PARAMETERS) {
  const Conversion call(TX_TRANSDATA_ARGUMENTS);
  py::dict extents;
  for (char letter : Name("GNnCcDHW")) extents[py::cast(letter)] = call.mapping.extents()[letter];
  return py::make_tuple(to_python(call.output), call.mapping.letters(), extents, call.mapping.sharing());
}

void check_parameters(TX_TRANSDATA_PARAMETERS) { Conversion(TX_TRANSDATA_ARGUMENTS).checked_parameters(); }

template <auto kDescribe>
struct Described;
template <class... Parameter, Output<SymInt> (*kDescribe)(Parameter...)>
struct Described<kDescribe> {
  static py::tuple call(Parameter... arguments) { return to_python(kDescribe(arguments...)); }
};

Mapping mapping(const std::vector<int64_t>& shape, Name origin, Name format, int64_t c0, int64_t groups) {
  constexpr Name function = "TensorDesc";
  const Dims<SymInt> sizes(shape.begin(), shape.end());
  return {function, sizes, find_format(function, origin), find_format(function, format), c0, groups, 0};
}

void bind_layouts(py::module_& m) {
  py::list formats;
  for (const Format& format : kFormats) {
    formats.append(py::make_tuple(format.name, format.alias, format.id, format.plain(), format.rank, format.axes,
                                  format.packing == Packing::Folded));
  }
  m.attr("FORMATS") = formats;
  m.def("default_c0", torch::wrap_pybind_function([](Name format, int64_t itemsize) {
          return default_c0(find_format("TensorDesc", format), itemsize);
        }));
  m.def("storage_shape", torch::wrap_pybind_function(
                             [](std::vector<int64_t> shape, Name origin, Name format, int64_t c0, int64_t groups) {
                               return to_list(mapping(shape, origin, format, c0, groups).storage_shape());
                             }));
  m.def("storage_offset", torch::wrap_pybind_function([](std::vector<int64_t> index, std::vector<int64_t> shape,
                                                         Name origin, Name format, int64_t c0, int64_t groups) {
          return mapping(shape, origin, format, c0, groups).offset(index);
        }));
}

}  // namespace

PYBIND11_MODULE(_C, m) {
  m.def("fast_call", fast_call);
  m.def("cpu_isa", [] { return cpu::kernels().isa; });
  pybind11::list exponents;
  for (const FixedExponent& fixed : kFixedExponents) exponents.append(fixed.exponent);
  m.attr("FIXED_EXPONENTS") = exponents;
  m.attr("CUDA_KERNELS") = has_kernels(c10::kCUDA);
  bind_like(m, "describe_elementwise", "_elementwise", elementwise_types);
  bind_like(m, "describe_gradients", "_elementwise_backward", elementwise_gradients);
  bind_like(m, "describe_one_hot", "_one_hot", Described<describe_one_hot>::call);
  bind_like(m, "describe_one_hot_sum", "_one_hot_sum", Described<describe_one_hot_sum>::call);
  bind_like(m, "describe_quantized", "_quantized", Described<describe_quantized>::call);
  bind_like(m, "describe_transdata", "_transdata", conversion);
  bind_like(m, "check_transdata_parameters", "_transdata", check_parameters);
  bind_layouts(m);
}

}  // namespace torchext::python
