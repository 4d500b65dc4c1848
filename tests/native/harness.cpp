#include "harness.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>

#include "cuda/elements.h"

namespace torchext::testing {

std::mt19937_64 engine;
std::string isa;

Shape random_shape(int most_axes, int64_t most_elements) {
  Shape shape(1 + below(most_axes));
  for (int64_t& extent : shape) {
    extent = std::min(most_elements, one_of<int64_t>({1 + below(8), 1 + below(70), 16 << below(5), 1 + below(3000)}));
    most_elements = std::max<int64_t>(most_elements / extent, 1);
  }
  std::ranges::shuffle(shape, engine);
  return shape;
}

Shape narrowed(Shape shape) {
  for (int64_t& extent : shape) extent = below(2) ? extent : 1;
  return shape;
}

Array::Array(const Shape& shape, Dtype type, bool contiguous)
    : dtype(type), strides(shape.size()), bytes_(size_of(type)) {
  std::vector<int> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  if (!contiguous && below(4) == 0) std::ranges::shuffle(order, engine);
  int64_t stride = bytes_;
  for (int d : order) {
    if (shape[d] == 1) continue;
    if (!contiguous && below(8) == 0) stride += size_of(dtype) * (1 + below(2));
    strides[d] = std::exchange(stride, stride * shape[d]);
    bytes_ += (shape[d] - 1) * strides[d];
  }
  allocate();
  std::fill_n(data(), bytes_, 0x55);
}

void Array::allocate() {
  const int64_t page = getpagesize(), length = (ceil_div(bytes_, page) + 1) * page;
  char* start = static_cast<char*>(mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(start + length - page, page, PROT_NONE);
  data_.reset(start + length - page - bytes_, [=](char*) { munmap(start, length); });
}

Array Array::twin() const {
  Array other = *this;
  other.allocate();
  std::copy_n(data(), bytes_, other.data());
  return other;
}

void Array::fill(double limit, bool special) {
  std::uniform_real_distribution<double> uniform(-limit, limit);
  for (int64_t i = 0; i < count(); ++i) {
    double x = uniform(engine);
    if (special && below(8) == 0)
      x = one_of<double>({0.0, -0.0, 1, -1, 2, INFINITY, -INFINITY, NAN, 1e-40, 1e30, std::round(x)});
    const int64_t whole = special && below(4) == 0 ? engine() : static_cast<int64_t>(uniform(engine));
    cuda::write_bits(data() + i * size_of(dtype), size_of(dtype),
                     {is_float(dtype) ? cuda::encode(x, dtype) : cuda::encode(whole, dtype), 0});
  }
}

double Array::value(int64_t i) const {
  return cuda::decode<double>(cuda::read_bits(data() + i * size_of(dtype), size_of(dtype)).low, dtype);
}

Plan plan_for(const Shape& shape, const Array* const (&arrays)[kSlots]) {
  Plan plan;
  for (size_t d = 0; d < shape.size(); ++d) {
    Axis axis = {shape[d], {}};
    for (int slot = 0; slot < kSlots; ++slot) axis.stride[slot] = arrays[slot] ? arrays[slot]->strides[d] : 0;
    plan.add(axis);
  }
  return plan;
}

void expect(bool condition, const std::string& what) {
  if (!condition) throw std::runtime_error(what);
}

void expect_same(const Array& cpu, const Array& cuda, double ulps, double slack) {
  const int size = size_of(cpu.dtype);
  const double ulp = cpu.dtype == Dtype::F16    ? 0x1p-10
                     : cpu.dtype == Dtype::BF16 ? 0x1p-7
                     : size == 4                ? 0x1p-23
                                                : 0x1p-52;
  for (int64_t i = 0; i < cpu.count(); ++i) {
    if (!memcmp(cpu.data() + i * size, cuda.data() + i * size, size)) continue;
    const double x = cpu.value(i), y = cuda.value(i);
    const bool close = (x != x && y != y) || ((ulps || slack) && std::abs(x - y) <= ulps * ulp * std::abs(y) + slack);
    expect(is_float(cpu.dtype) && close, "element " + std::to_string(i) + " is " + std::to_string(x) +
                                             " on the CPU and " + std::to_string(y) + " in CUDA");
  }
}

}  // namespace torchext::testing
