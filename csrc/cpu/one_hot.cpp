// One-hot, in blocks that fit the cache: each is filled with the off value, and then its labels are marked.

#include <algorithm>
#include <atomic>

#include "cpu/drivers.h"
#include "cpu/pipeline.h"
#include "cpu/runtime.h"

namespace torchext::cpu {
namespace {

constexpr int64_t kBlockBytes = 16 << 10;
constexpr int64_t kRunBytes = 16 << 10;
constexpr int64_t kSelectedRunBytes = 256;

// Calls visit(first, last) on ranges of [0, count), on threads if the work is worth it.
template <class Visit>
void run_ranges(int64_t count, int64_t bytes_each, Visit visit) {
  const int64_t size = std::max<int64_t>(kTaskBytes / bytes_each, 1);
  const int64_t tasks = std::max<int64_t>(count / size, 1);
  run_tasks(tasks, [&](int64_t first, int64_t last) { visit(first * size, last == tasks ? count : last * size); });
}

// Rows [first_row, last_row) and positions [first, last) of each. The rows lie in one group, or each is its own.
// Returns whether a label was off.
template <class Index, class Value>
bool write_block(const OneHotJob& job, int64_t first_row, int64_t last_row, int64_t first, int64_t last) {
  constexpr int64_t size = sizeof(Value);
  const LabelRule rule = job.labels.rule;
  const int64_t inner = job.inner, row_size = rule.depth * inner, rows = last_row - first_row;
  ClassValues on = job.on, off = job.off;
  for (ClassValues* values : {&on, &off}) {
    values->data += first_row / job.rows_per_value * values->outer_stride;
    if (job.rows_per_value > 1) values->outer_stride = 0;
  }
  Value* out = reinterpret_cast<Value*>(job.out) + first_row * row_size + first;
  const Index* indices = reinterpret_cast<const Index*>(job.labels.data) + first_row * inner + first;

  bool strayed = false;
  if constexpr (size <= 8) {
    // Long runs are written once, by comparing labels of the elements' width. The top two values are not classes.
    if (inner * size >= kSelectedRunBytes && static_cast<uint64_t>(rule.depth) < static_cast<Value>(kIgnoredLabel)) {
      Value labels[kRunBytes / size];
      for (int64_t r = 0; r < rows; ++r, indices += inner, out += row_size) {
        for (int64_t start = 0; start < last - first; start += std::ssize(labels)) {
          const int64_t count = std::min(std::ssize(labels), last - first - start);
          for (int64_t i = 0; i < count; ++i) {
            const int64_t label = rule.resolve(indices[start + i]);
            labels[i] = label, strayed |= label == kOffLabel;
          }
          for (int64_t c = 0; c < rule.depth; ++c) {
            kernels().select[__builtin_ctz(size)]({reinterpret_cast<char*>(labels),
                                                   reinterpret_cast<char*>(out + c * inner + start), count, c,
                                                   on.data + r * on.outer_stride + c * on.class_stride,
                                                   off.data + r * off.outer_stride + c * off.class_stride});
          }
        }
      }
      return strayed;
    }
  }

  const char* off_values = off.data;
  char* bytes = reinterpret_cast<char*>(out);
  kernels().run(size, !off.outer_stride && !off.class_stride && last - first == inner
                          ? Copy{off_values, bytes, {rows * row_size, 1, 1}, {}, {size}}
                          : Copy{off_values,
                                 bytes,
                                 {last - first, rule.depth, rows},
                                 {0, off.class_stride, off.outer_stride},
                                 {size, inner * size, row_size * size}});

  const auto mark = [&](Index index, Value* classes, int64_t stride, const char* on_values) TX_LAMBDA {
    const int64_t label = rule.resolve(index);
    if (label >= 0) {
      classes[label * stride] = *reinterpret_cast<const Value*>(on_values + label * on.class_stride);
    } else if (label == kOffLabel) {
      strayed = true;
    } else {
      for (int64_t c = 0; c < rule.depth; ++c) classes[c * stride] = {};
    }
  };
  const char* on_values = on.data;
  if (inner == 1) {
    for (int64_t r = 0; r < rows; ++r) mark(indices[r], out + r * row_size, 1, on_values + r * on.outer_stride);
    return strayed;
  }
  for (int64_t r = 0; r < rows; ++r, indices += inner, out += row_size, on_values += on.outer_stride) {
    for (int64_t i = 0; i < last - first; ++i) mark(indices[i], out + i, inner, on_values);
  }
  return strayed;
}

struct Bytes16 {
  uint64_t halves[2];
};

}  // namespace

std::optional<int64_t> check_labels(const Labels& labels) {
  if (labels.rule.out_of_range != OutOfRange::Error) return {};
  std::atomic<int64_t> refused = labels.count;
  Integers::visit(labels.dtype, [&]<class Index>() {
    run_ranges(labels.count, sizeof(int64_t), [&](int64_t first, int64_t last) {
      const Index* indices = reinterpret_cast<const Index*>(labels.data);
      const LabelRule rule = labels.rule;
      const int64_t found =
          std::find_if(indices + first, indices + last, [&](Index i) { return rule.resolve(i) == kOffLabel; }) -
          indices;
      for (int64_t seen = refused; found < std::min(seen, last) && !refused.compare_exchange_weak(seen, found);) {
      }
    });
  });
  return refused < labels.count ? std::optional(refused.load()) : std::nullopt;
}

void resolve_labels(const Labels& labels, const Operand& out) {
  Integers::visit(labels.dtype, [&]<class Index>() {
    Types<int64_t, float>::visit(out.dtype, [&]<class Label>() {
      run_ranges(labels.count, sizeof(int64_t), [&](int64_t first, int64_t last) {
        const Index* indices = reinterpret_cast<const Index*>(labels.data);
        std::transform(indices + first, indices + last, reinterpret_cast<Label*>(out.data) + first,
                       [rule = labels.rule](Index index) { return static_cast<Label>(rule.resolve(index)); });
      });
    });
  });
}

std::optional<int64_t> one_hot(const OneHotJob& job) {
  decltype(&write_block<int64_t, uint8_t>) write = nullptr;
  Integers::visit(job.labels.dtype, [&]<class Index>() {
    Types<uint8_t, uint16_t, uint32_t, uint64_t, Bytes16>::each([&]<class Value>() {
      if (job.element_size == sizeof(Value)) write = write_block<Index, Value>;
    });
  });

  const int64_t position_bytes = job.labels.rule.depth * job.element_size;
  const int64_t run = std::min(job.inner, std::max(kBlockBytes / position_bytes, kRunBytes / job.element_size));
  const int64_t runs = ceil_div(job.inner, run);
  const int64_t rows = runs > 1 ? 1 : std::clamp<int64_t>(kBlockBytes / (position_bytes * run), 1, job.outer);
  std::atomic<bool> strayed = false;
  run_ranges(ceil_div(job.outer, rows) * runs, rows * run * (position_bytes + 16), [&](int64_t block, int64_t last) {
    for (; block < last; ++block) {
      const int64_t first = block % runs * run, last_row = std::min((block / runs + 1) * rows, job.outer);
      for (int64_t row = block / runs * rows, end; row < last_row; row = end) {
        end =
            job.rows_per_value > 1 ? std::min(last_row, (row / job.rows_per_value + 1) * job.rows_per_value) : last_row;
        if (write(job, row, end, first, std::min(first + run, job.inner))) strayed = true;
      }
    }
  });
  return strayed ? check_labels(job.labels) : std::nullopt;
}

}  // namespace torchext::cpu
