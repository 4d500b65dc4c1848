// One-hot, in blocks that fit the cache. Short rows are copied from a table, and long runs of few classes compare
// their labels with each class. Otherwise a block is filled with the off value, and then its labels are marked.

#include <algorithm>
#include <atomic>

#include "cpu/drivers.h"
#include "cpu/labels.h"
#include "cpu/pipeline.h"
#include "cpu/runtime.h"

namespace torchext::cpu {
namespace {

constexpr int64_t kDenseBlockBytes = 16 << 10;
constexpr int64_t kRunBytes = 16 << 10;
constexpr int64_t kSelectedRunBytes = 256;
constexpr int64_t kSparseBytes = 256;  // for each label: then the fill is nearly all of the work
constexpr int64_t kLargestRowBytes = 256 << 10;

bool is_uniform(const ClassValues& values) { return !values.outer_stride && !values.class_stride; }

bool is_zero(const ClassValues& values, int size) {
  return is_uniform(values) && std::count(values.data, values.data + size, 0) == size;
}

// Rows [first_row, last_row) and positions [first, last) of each. The rows lie in one group, or each is its own.
template <class Value>
class Block {
  static constexpr int64_t kSize = sizeof(Value);

 public:
  Block(const OneHotJob& job, int64_t first_row, int64_t last_row, int64_t first, int64_t last)
      : labels_(job.labels),
        depth_(job.labels.rule.depth),
        inner_(job.inner),
        rows_(last_row - first_row),
        length_(last - first),
        first_label_(first_row * inner_ + first),
        on_(job.on),
        off_(job.off),
        out_(reinterpret_cast<Value*>(job.out) + first_row * depth_ * inner_ + first),
        bypass_(outgrows_caches(job.outer * depth_ * inner_ * kSize)) {
    for (ClassValues* values : {&on_, &off_}) {
      values->data += first_row / job.rows_per_value * values->outer_stride;
      if (job.rows_per_value > 1) values->outer_stride = 0;
    }
  }

  // These return whether a label was off.
  bool write() const {
    // The top two values of the elements' width are not classes.
    if constexpr (kSize <= 8) {
      if (inner_ * kSize >= kSelectedRunBytes && static_cast<uint64_t>(depth_) < static_cast<Value>(kIgnoredLabel) &&
          depth_ * kSize < kSparseBytes) {
        return select();
      }
    }
    char* bytes = reinterpret_cast<char*>(out_);
    kernels().run(kSize, is_uniform(off_) && length_ == inner_
                             ? Copy{off_.data, bytes, {rows_ * depth_ * inner_, 1, 1}, {}, {kSize}}
                             : Copy{off_.data,
                                    bytes,
                                    {length_, depth_, rows_},
                                    {0, off_.class_stride, off_.outer_stride},
                                    {kSize, inner_ * kSize, depth_ * inner_ * kSize}});
    return mark();
  }

  bool mark() const {
    const int64_t depth = depth_, inner = inner_, length = length_, all = rows_ * length;
    const ClassValues on = on_;
    const bool clears = !is_zero(off_, kSize);
    const bool plain_rows = inner == 1 && is_uniform(on) && !(clears && labels_.rule.ignores);
    const char* on_values = on.data;
    Value* row = out_;
    int64_t labels[kLabelRun];
    bool strayed = false;
    for (int64_t start = 0, position = 0; start < all; start += kLabelRun) {
      const int64_t count = std::min(kLabelRun, all - start);
      strayed |= resolve_run(labels_, first_label_ + start, count, sizeof *labels, labels);
      if (plain_rows) {
        const Value value = *reinterpret_cast<const Value*>(on_values);
#pragma GCC unroll 4
        for (int64_t i = 0; i < count; ++i, row += depth) {
          if (labels[i] >= 0) row[labels[i]] = value;
        }
        continue;
      }
      for (int64_t i = 0; i < count; ++i) {
        const int64_t label = labels[i];
        if (label >= 0) {
          row[label * inner + position] = *reinterpret_cast<const Value*>(on_values + label * on.class_stride);
        } else if (label == kIgnoredLabel && clears) {
          for (int64_t c = 0; c < depth; ++c) row[c * inner + position] = {};
        }
        if (++position == length) position = 0, row += depth * inner, on_values += on.outer_stride;
      }
    }
    return strayed;
  }

 private:
  bool select() const {
    constexpr int64_t kCapacity = kRunBytes / kSize;
    Value labels[kCapacity];
    bool strayed = false;
    for (int64_t r = 0; r < rows_; ++r) {
      for (int64_t start = 0; start < length_; start += kCapacity) {
        const int64_t count = std::min(kCapacity, length_ - start);
        for (int64_t i = 0; i < count; i += kLabelRun) {
          strayed |= resolve_run(labels_, first_label_ + r * inner_ + start + i, std::min(kLabelRun, count - i), kSize,
                                 labels + i);
        }
        for (int64_t c = 0; c < depth_; ++c) {
          kernels().select[__builtin_ctz(kSize)]({reinterpret_cast<char*>(labels),
                                                  reinterpret_cast<char*>(out_ + (r * depth_ + c) * inner_ + start),
                                                  count, c, on_.data + r * on_.outer_stride + c * on_.class_stride,
                                                  off_.data + r * off_.outer_stride + c * off_.class_stride, bypass_});
        }
      }
    }
    if (bypass_) finish_streaming();
    return strayed;
  }

  const Labels& labels_;
  int64_t depth_, inner_, rows_, length_, first_label_;
  ClassValues on_, off_;
  Value* out_;
  bool bypass_;
};

template <class Value>
bool write_from_table(const OneHotJob& job) {
  const int64_t depth = job.labels.rule.depth, row_bytes = depth * sizeof(Value);
  constexpr int kMostRows = kLongestGathered - kIgnoredLabel;
  int8_t every_label[kMostRows];
  for (int64_t i = 0; i < depth - kIgnoredLabel; ++i) every_label[i] = kIgnoredLabel + i;
  alignas(64) char table[(kMostRows + 1) * kLongestGathered] = {};
  OneHotJob sample = job;
  sample.labels = {reinterpret_cast<char*>(every_label),
                   Dtype::I8,
                   depth - kIgnoredLabel,
                   {depth, OutOfRange::Off, true, kIgnoredLabel}};
  sample.out = table;
  Block<Value>(sample, 0, sample.labels.count, 0, 1).write();

  std::atomic<bool> strayed = false;
  run_ranges(job.outer, row_bytes + sizeof(int64_t), [&](int64_t first, int64_t last) {
    int32_t labels[kLabelRun];
    // Short runs, so that reading labels and writing rows overlap.
    for (constexpr int64_t kRun = kLabelRun / 4; first < last; first += kRun) {
      const int64_t count = std::min(kRun, last - first);
      if (resolve_run(job.labels, first, count, sizeof *labels, labels)) strayed = true;
      kernels().gather({table - kIgnoredLabel * row_bytes, labels, job.out + first * row_bytes, count, row_bytes});
    }
  });
  return strayed;
}

template <class Value>
bool write(const OneHotJob& job) {
  constexpr int64_t kSize = sizeof(Value);
  const int64_t depth = job.labels.rule.depth, position_bytes = depth * kSize, table_rows = depth - kIgnoredLabel;
  const bool sparse = position_bytes >= kSparseBytes;
  if (job.inner == 1 && position_bytes <= kLongestGathered && job.outer >= 64 + 4 * table_rows &&
      !job.on.outer_stride && !job.off.outer_stride) {
    return write_from_table<Value>(job);
  }

  // A row that no cache holds is filled in one stretch, by every thread, before any of it is marked.
  const bool filled = sparse && position_bytes * job.inner > kLargestRowBytes && is_uniform(job.off) &&
                      (!job.labels.rule.ignores || is_zero(job.off, kSize));
  if (filled) {
    run_ranges(job.outer * depth * job.inner, kSize, [&](int64_t first, int64_t last) {
      kernels().run(kSize, {job.off.data, job.out + first * kSize, {last - first, 1, 1}, {}, {kSize}});
    });
  }

  const int64_t block_bytes = sparse ? kTaskBytes : kDenseBlockBytes;
  const int64_t run = std::min(job.inner, std::max(block_bytes / position_bytes, kRunBytes / kSize));
  const int64_t runs = ceil_div(job.inner, run);
  const int64_t rows = runs > 1 ? 1 : std::clamp<int64_t>(block_bytes / (position_bytes * run), 1, job.outer);
  const int64_t cost = rows * run * (filled ? 64 : position_bytes + 16);
  std::atomic<bool> strayed = false;
  run_ranges(ceil_div(job.outer, rows) * runs, cost, [&](int64_t number, int64_t last) {
    for (; number < last; ++number) {
      const int64_t first = number % runs * run, last_row = std::min((number / runs + 1) * rows, job.outer);
      for (int64_t row = number / runs * rows, end; row < last_row; row = end) {
        end =
            job.rows_per_value > 1 ? std::min(last_row, (row / job.rows_per_value + 1) * job.rows_per_value) : last_row;
        const Block<Value> block(job, row, end, first, std::min(first + run, job.inner));
        if (filled ? block.mark() : block.write()) strayed = true;
      }
    }
  });
  return strayed;
}

}  // namespace

std::optional<int64_t> one_hot(const OneHotJob& job) {
  bool strayed = false;
  Types<uint8_t, uint16_t, uint32_t, uint64_t, Bits16>::each([&]<class Value>() {
    if (job.element_size == sizeof(Value)) strayed = write<Value>(job);
  });
  return strayed ? check_labels(job.labels) : std::nullopt;
}

}  // namespace torchext::cpu
