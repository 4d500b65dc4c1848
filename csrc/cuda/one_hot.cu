// One-hot in one pass: each thread makes 16 bytes of the result. See Note [Phases].

#include "cuda/drivers.h"
#include "cuda/label_reader.h"
#include "cuda/walk.h"

namespace torchext::cuda {
namespace {

struct ValueReader {
  ClassValues values;
  Bytes16 number = {};

  ValueReader(const ClassValues& given, int size) : values(given) {
    if (given.number) memcpy(&number, given.data, size);
  }

  TX_INLINE Bytes16 at(int64_t row, int64_t own_class, int size) const {
    return values.number ? number
                         : read_bits(values.data + row * values.outer_stride + own_class * values.class_stride, size);
  }
};

struct OneHotKernel : SinglePhase {
  LabelReader labels;
  ValueReader on, off;
  Divider inner, depth, rows_per_value;
  char* out;
  int size, unit;  // bytes in an element, and elements for a thread
  int64_t count;

  template <int>
  TX_INLINE void run(int64_t block, int thread, Shared&) const {
    const uint64_t first = (block * kThreads + thread) * unit;
    if (first >= static_cast<uint64_t>(count)) return;
    const uint64_t plane = inner.quotient(first);
    int64_t row = depth.quotient(plane), own_class = plane - row * depth.divisor(),
            position = first - plane * inner.divisor();
    const int length = lesser<int64_t>(unit, count - first);
    Bytes16 word = {};
    int64_t label = 0;
    for (int i = 0; i < length; ++i) {
      if (i == 0 || own_class == 0 || inner.divisor() > 1)
        label = labels.at((row * inner.divisor() + position) * size_of(labels.dtype));
      const int64_t group = rows_per_value.quotient(static_cast<uint64_t>(row));
      const Bytes16 value =
          label == kIgnoredLabel ? Bytes16{} : (label == own_class ? on : off).at(group, own_class, size);
      if (length * size < 16 || size == 16) {
        write_bits(out + (first + i) * size, size, value);
      } else {
        insert_bits(word, i * size, value.low);
      }
      if (++position < inner.divisor()) continue;
      position = 0;
      if (++own_class == depth.divisor()) own_class = 0, ++row;
    }
    if (length * size == 16 && size < 16) write_as(out + first * size, word);
  }
};

// Without an output it only checks.
struct LabelKernel : SinglePhase {
  LabelReader labels;
  int64_t count;
  Operand out;

  template <int>
  TX_INLINE void run(int64_t block, int thread, Shared&) const {
    const int64_t i = block * kThreads + thread;
    if (i >= count) return;
    const int64_t label = labels.at(i * size_of(labels.dtype));
    if (out.data) write_bits(out.data + i * size_of(out.dtype), size_of(out.dtype), {encode(label, out.dtype), 0});
  }
};

}  // namespace

void resolve_labels(const Labels& labels, const Operand& out) {
  launch(LabelKernel{{}, {labels.data, labels.dtype, labels.rule}, labels.count, out},
         ceil_div<int64_t>(labels.count, kThreads));
}

std::optional<int64_t> check_labels(const Labels& labels) {
  if (labels.rule.out_of_range == OutOfRange::Error) resolve_labels(labels, {});
  return {};
}

std::optional<int64_t> one_hot(const OneHotJob& job) {
  const Labels& labels = job.labels;
  const int size = job.element_size, unit = reinterpret_cast<uintptr_t>(job.out) % 16 ? 1 : 16 / size;
  const int64_t count = labels.count * labels.rule.depth;
  launch(OneHotKernel{{},
                      {labels.data, labels.dtype, labels.rule},
                      {job.on, size},
                      {job.off, size},
                      Divider(job.inner),
                      Divider(labels.rule.depth),
                      Divider(job.rows_per_value),
                      job.out,
                      size,
                      unit,
                      count},
         ceil_div<int64_t>(count, unit * kThreads));
  return {};
}

}  // namespace torchext::cuda
