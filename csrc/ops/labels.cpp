#include "ops/labels.h"

#include <ATen/ops/scalar_tensor.h>

#include "ops/backend.h"
#include "ops/library.h"
#include "ops/numbers.h"

namespace torchext::ops {
namespace {

OutOfRange parse_out_of_range(Name function, Name word) {
  if (word == "error") return OutOfRange::Error;
  TORCH_CHECK(word == "off" || word == "wrap", function, ": out_of_range is '", word,
              "', but must be 'error', 'off' or 'wrap'");
  return word == "off" ? OutOfRange::Off : OutOfRange::Wrap;
}

// Compiled code takes its labels from this op, since its own loops cannot raise.
Tensor labels_kernel(TX_LABEL_PARAMETERS) {
  int64_t axis = 0;
  one_hot_shape("one_hot", TX_LABEL_ARGUMENTS, axis);
  if (indices.is_meta()) return allocate(Output<SymInt>{Dims<SymInt>(indices.sym_sizes()), {}, at::kLong}, at::kMeta);
  const LabelSource source("one_hot", TX_LABEL_ARGUMENTS);
  source.check();
  return source.resolve(at::kLong);
}

Tensor depth_kernel(const Tensor& indices, std::optional<int64_t> ignore_index) {
  check_indices("one_hot", indices);
  if (indices.is_meta()) return allocate(Output<SymInt>{{}, {}, at::kLong}, at::kMeta);
  Tensor counted = indices.to(at::kLong);
  if (ignore_index) counted = counted.masked_fill(counted.eq(*ignore_index), INT64_MIN);
  const int64_t largest = counted.numel() ? counted.max().item<int64_t>() : INT64_MIN;
  TORCH_CHECK(
      largest > INT64_MIN && largest < INT64_MAX,
      "one_hot: cannot infer depth, since indices is empty or holds no usable index that is not ignored; pass depth");
  return at::scalar_tensor(std::max<int64_t>(largest + 1, 0), counted.options());
}

}  // namespace

void check_indices(Name function, const Tensor& indices) {
  check_dense(function, "indices", indices);
  TORCH_CHECK(c10::isIntegralType(indices.scalar_type(), true), function, ": indices has dtype ", indices.scalar_type(),
              ", but must be of an integer dtype or bool");
}

Dims<SymInt> one_hot_shape(Name function, const Tensor& indices, SymInt depth, std::optional<int64_t>,
                           Name out_of_range, int64_t& axis) {
  check_indices(function, indices);
  parse_out_of_range(function, out_of_range);
  TORCH_CHECK(holds(depth.sym_ge(0)), function, ": depth is ", depth,
              ", but must not be negative; None or -1 infers it");
  axis = wrap_axis(function, "axis", axis, indices.dim() + 1);
  Dims<SymInt> shape(indices.sym_sizes());
  shape.insert(shape.begin() + axis, depth);
  check_size<SymInt>(function, shape);
  return shape;
}

SymInt depth_or_inferred(Name function, const Tensor& indices, const std::optional<SymInt>& depth,
                         std::optional<int64_t> ignore_index) {
  if (depth && !known(depth->sym_eq(-1))) return *depth;
  check_indices(function, indices);
  static const auto infer = find_op("_label_depth").typed<decltype(depth_kernel)>();
  return infer.call(indices, ignore_index).item().toSymInt();
}

LabelSource::LabelSource(Name function, TX_LABEL_PARAMETERS)
    : tensor((indices.scalar_type() == at::kBool ? indices.to(at::kByte) : indices).contiguous()), function_(function) {
  const Operand operand = operand_of(tensor);
  labels = {operand.data,
            operand.dtype,
            tensor.numel(),
            {depth.expect_int(), parse_out_of_range(function, out_of_range), ignore_index.has_value(),
             ignore_index.value_or(0)}};
}

void LabelSource::report(std::optional<int64_t> position) const {
  if (!position) return;
  const int128 index = whole_value(tensor.view(-1)[*position].item());
  TORCH_CHECK(false, function_, ": index ", to_text(index), " is out of range for depth ", labels.rule.depth,
              "; expected one in [0, ", labels.rule.depth,
              "), or pass ignore_index, out_of_range='off' or out_of_range='wrap'");
}

void LabelSource::check() const { report(Backend(tensor.device())->check_labels(labels)); }

Tensor LabelSource::resolve(ScalarType dtype) const {
  Tensor result = allocate(Output<int64_t>{Dims<int64_t>(tensor.sizes()), {}, dtype}, tensor.device());
  Backend(tensor.device())->resolve_labels(labels, operand_of(result));
  return result;
}

TORCH_LIBRARY_FRAGMENT(torchext, m) {
  define_primitive(m, "_labels(" TX_LABEL_SCHEMA ") -> Tensor", TORCH_FN(labels_kernel), TORCH_FN(labels_kernel),
                   not_differentiable());
  define_primitive(m, "_label_depth(Tensor indices, int? ignore_index) -> Tensor", TORCH_FN(depth_kernel),
                   TORCH_FN(depth_kernel), not_differentiable());
}

}  // namespace torchext::ops
