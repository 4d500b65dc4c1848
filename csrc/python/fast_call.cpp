#include "python/fast_call.h"

#include <ATen/PythonTorchFunctionTLS.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/Dtype.h>
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/autograd/python_variable.h>

namespace torchext::python {
namespace {

using c10::IValue;
using c10::TypeKind;

struct Parameter {
  TypeKind kind;
  bool optional, takes_one_int;
  // Options are nearly always the same literal, so the last string is kept.
  pybind11::object last_text = {};
  IValue last_value = {};
};

struct Overload {
  c10::OperatorHandle op;
  std::vector<Parameter> parameters;
};

struct Entry {
  std::vector<Overload> overloads;
  bool has_out = false;
  torch::jit::Stack spare;  // the last call's, to spare the next an allocation
};

bool to_int(PyObject* object, int64_t& value) {
  if (!PyLong_CheckExact(object)) return false;
  int overflow;
  value = PyLong_AsLongLongAndOverflow(object, &overflow);
  return !overflow;
}

bool push_ints(PyObject* object, const Parameter& parameter, torch::jit::Stack& stack) {
  const bool sequence = PyTuple_Check(object) || PyList_Check(object);
  if (!sequence && !parameter.takes_one_int) return false;
  c10::List<int64_t> list;
  const Py_ssize_t count = sequence ? PySequence_Fast_GET_SIZE(object) : 1;
  list.reserve(count);
  for (Py_ssize_t i = 0; i < count; ++i) {
    int64_t value;
    if (!to_int(sequence ? PySequence_Fast_GET_ITEM(object, i) : object, value)) return false;
    list.push_back(value);
  }
  stack.emplace_back(std::move(list));
  return true;
}

bool push(PyObject* object, Parameter& parameter, torch::jit::Stack& stack) {
  const auto accept = [&](auto&& value) {
    stack.emplace_back(std::forward<decltype(value)>(value));
    return true;
  };
  int64_t whole;
  if (object == Py_None) return parameter.optional && accept(std::nullopt);
  switch (parameter.kind) {
    case TypeKind::TensorType: return THPVariable_CheckExact(object) && accept(THPVariable_Unpack(object));
    case TypeKind::NumberType:
      if (PyFloat_Check(object)) return accept(PyFloat_AS_DOUBLE(object));
      return PyBool_Check(object) ? accept(object == Py_True) : to_int(object, whole) && accept(whole);
    case TypeKind::FloatType:
      return PyFloat_Check(object) ? accept(PyFloat_AS_DOUBLE(object))
                                   : to_int(object, whole) && accept(static_cast<double>(whole));
    case TypeKind::IntType:
    case TypeKind::SymIntType: return to_int(object, whole) && accept(whole);
    case TypeKind::BoolType: return PyBool_Check(object) && accept(object == Py_True);
    case TypeKind::ScalarTypeType:
      return THPDtype_Check(object) && accept(reinterpret_cast<THPDtype*>(object)->scalar_type);
    case TypeKind::ListType: return push_ints(object, parameter, stack);
    case TypeKind::StringType:
      if (!PyUnicode_CheckExact(object)) return false;
      if (object != parameter.last_text.ptr()) {
        parameter.last_value = pybind11::cast<std::string>(object);
        parameter.last_text = pybind11::reinterpret_borrow<pybind11::object>(object);
      }
      return accept(parameter.last_value);
    default: return false;
  }
}

PyObject* call(PyObject* self, PyObject* const* arguments, Py_ssize_t given) {
  HANDLE_TH_ERRORS
  if (at::impl::torch_function_mode_enabled()) Py_RETURN_NONE;
  Entry& entry = *static_cast<Entry*>(PyCapsule_GetPointer(self, nullptr));
  const size_t count = given - (entry.has_out && given && arguments[given - 1] == Py_None);
  torch::jit::Stack stack = std::move(entry.spare);
  stack.reserve(count);
  for (Overload& overload : entry.overloads) {
    if (overload.parameters.size() != count) continue;
    stack.clear();
    for (size_t i = 0; i < count && push(arguments[i], overload.parameters[i], stack);) ++i;
    if (stack.size() != count) continue;
    // Dropping the last reference that C++ holds takes the GIL, so that waits until the GIL is back.
    c10::SmallVector<at::Tensor, 4> held;
    for (const IValue& value : stack) {
      if (value.isTensor()) held.push_back(value.toTensor());
    }
    {
      const pybind11::gil_scoped_release release;
      overload.op.callBoxed(stack);
    }
    at::Tensor result = std::move(stack[0]).toTensor();
    entry.spare = std::move(stack);
    return THPVariable_Wrap(std::move(result));
  }
  Py_RETURN_NONE;
  END_HANDLE_TH_ERRORS
}

PyMethodDef method = {"fast_call", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call)), METH_FASTCALL,
                      nullptr};

}  // namespace

pybind11::object fast_call(const std::string& op) {
  auto entry = std::make_unique<Entry>();
  for (const std::string form : {"", "Tensor_Scalar", "Scalar_Tensor", "Tensor_Tensor"}) {
    for (const std::string& name : {form, form.empty() ? "out" : form + "_out"}) {
      const auto handle = c10::Dispatcher::singleton().findSchema({"torchext::" + op, name});
      if (!handle) continue;
      entry->has_out |= name != form;
      Overload& overload = entry->overloads.emplace_back(Overload{*handle, {}});
      for (const c10::Argument& argument : handle->schema().arguments()) {
        const auto optional = argument.real_type()->cast<c10::OptionalType>();
        overload.parameters.push_back({(optional ? optional->getElementType() : argument.real_type())->kind(),
                                       optional != nullptr, argument.N() == 1});
      }
    }
  }
  const pybind11::capsule owner(entry.release(), [](void* pointer) { delete static_cast<Entry*>(pointer); });
  return pybind11::reinterpret_steal<pybind11::object>(PyCFunction_New(&method, owner.ptr()));
}

}  // namespace torchext::python
