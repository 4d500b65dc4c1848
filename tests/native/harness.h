#pragma once

// Random operands that end at a guard page, and comparisons between two back ends' outputs.

#include <memory>
#include <random>
#include <string>
#include <vector>

#include "core/map_job.h"

namespace torchext::testing {

using Shape = std::vector<int64_t>;  // innermost first

extern std::mt19937_64 engine;
extern std::string isa;

inline int64_t below(int64_t limit) { return engine() % limit; }

template <class T>
T one_of(std::initializer_list<T> choices) {
  return choices.begin()[below(choices.size())];
}

Shape random_shape(int most_axes, int64_t most_elements);

// The same with some extents set to 1.
Shape narrowed(Shape shape);

class Array {
 public:
  // Strides are contiguous, or else perhaps permuted and spread. They are 0 where the extent is 1.
  Array(const Shape& shape, Dtype dtype, bool contiguous = false);

  // The same layout and bytes, in other memory.
  Array twin() const;

  // Floats are in (-limit, limit), with special values among them if `special`.
  void fill(double limit, bool special);

  Operand operand() const { return {data_.get(), dtype}; }
  char* data() const { return data_.get(); }
  int64_t count() const { return bytes_ / size_of(dtype); }
  double value(int64_t i) const;

  Dtype dtype;
  Shape strides;

 private:
  void allocate();

  int64_t bytes_;
  std::shared_ptr<char> data_;
};

// One array for each slot in use.
Plan plan_for(const Shape& shape, const Array* const (&arrays)[kSlots]);

// Integers must be equal. Floats may differ by `ulps` in their own dtype, plus `slack`.
void expect_same(const Array& cpu, const Array& cuda, double ulps = 0, double slack = 0);
void expect(bool condition, const std::string& what);

void check_map();
void check_reorder();
void check_one_hot();
void check_one_hot_sum();
void check_index_arithmetic();

}  // namespace torchext::testing
