#pragma once

// The ops that the `_elementwise` primitive knows.

#include <string_view>

#include "core/functor.h"

namespace torchext::ops {

// How an op treats integers.
enum class Kind : uint8_t {
  Exact,       // promoted as in torch, and computed at that width
  Widened,     // the same result, computed in 32 bits or more
  Difference,  // int64
  Real,        // the default float dtype
  Comparison,  // compared exactly
  Function,    // one tensor, and the default float dtype
  Sum,         // one tensor, and int64
};

struct ElementwiseOp {
  std::string_view name;
  std::string_view function;  // the public one, for errors
  std::string_view node;      // what autograd calls its backward
  FunctorId functor;
  Kind kind;
  float tie_share = 0.5;
  bool swaps = false;
};

inline constexpr ElementwiseOp kElementwiseOps[] = {
    {"maximum", "maximum", "TorchextMaximumBackward", FunctorId::Maximum, Kind::Exact},
    {"minimum", "minimum", "TorchextMinimumBackward", FunctorId::Minimum, Kind::Exact},
    {"pow", "pow", "TorchextPowBackward", FunctorId::Pow, Kind::Widened},
    {"div", "div", "TorchextDivBackward", FunctorId::Divide, Kind::Real},
    {"eq", "eq", "", FunctorId::Equal, Kind::Comparison},
    {"ne", "ne", "", FunctorId::NotEqual, Kind::Comparison},
    {"lt", "lt", "", FunctorId::Less, Kind::Comparison},
    {"le", "le", "", FunctorId::LessEqual, Kind::Comparison},
    {"gt", "gt", "", FunctorId::Less, Kind::Comparison, 0, true},
    {"ge", "ge", "", FunctorId::LessEqual, Kind::Comparison, 0, true},
    {"squared_difference", "squared_difference", "TorchextSquaredDifferenceBackward", FunctorId::SquaredDifference,
     Kind::Difference},
    {"abs_difference", "abs_difference", "TorchextAbsDifferenceBackward", FunctorId::AbsDifference, Kind::Difference},
    {"maximum_first", "maximum", "TorchextMaximumBackward", FunctorId::Maximum, Kind::Exact, 1},
    {"maximum_second", "maximum", "TorchextMaximumBackward", FunctorId::Maximum, Kind::Exact, 0},
    {"minimum_first", "minimum", "TorchextMinimumBackward", FunctorId::Minimum, Kind::Exact, 1},
    {"minimum_second", "minimum", "TorchextMinimumBackward", FunctorId::Minimum, Kind::Exact, 0},
    {"div_trunc", "div", "TorchextDivBackward", FunctorId::DivideTrunc, Kind::Widened},
    {"div_floor", "div", "TorchextDivBackward", FunctorId::DivideFloor, Kind::Widened},
    {"mul", "derivative", "TorchextMulBackward", FunctorId::Multiply, Kind::Real},
    {"power", "power", "TorchextPowerBackward", FunctorId::Pow, Kind::Function},
    {"exp", "exp", "TorchextExpBackward", FunctorId::Exp, Kind::Function},
    {"log", "log", "TorchextLogBackward", FunctorId::Log, Kind::Function},
    {"sum", "sum_to_shape", "TorchextSumToShapeBackward", FunctorId::Identity, Kind::Sum},
};

constexpr const ElementwiseOp* find_elementwise(std::string_view name) {
  for (const ElementwiseOp& op : kElementwiseOps) {
    if (op.name == name) return &op;
  }
  return nullptr;
}

// The functions of two operands, which `sum_of` takes.
constexpr bool is_binary_function(const ElementwiseOp& op) {
  return op.name == op.function && op.kind < Kind::Function;
}

struct FixedExponent {
  double exponent;
  FunctorId functor;
};

inline constexpr FixedExponent kFixedExponents[] = {
    {2, FunctorId::Square},         {0.5, FunctorId::Sqrt},
    {3, FunctorId::Cube},           {-1, FunctorId::Reciprocal},
    {-0.5, FunctorId::InverseSqrt}, {-2, FunctorId::InverseSquare},
    {1, FunctorId::Identity},       {0, FunctorId::One},
    {4, FunctorId::Fourth},
};

}  // namespace torchext::ops
