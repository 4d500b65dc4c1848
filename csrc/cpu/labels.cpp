#include "cpu/labels.h"

#include <algorithm>
#include <atomic>

#include "cpu/drivers.h"
#include "cpu/kernels.h"
#include "cpu/runtime.h"

namespace torchext::cpu {
namespace {

// Calls visit(first, run, count, whether one was off) with every run of labels.
template <class Visit>
void for_each_run(const Labels& labels, Visit visit) {
  run_ranges(labels.count, sizeof(int64_t), [&](int64_t first, int64_t last) {
    int64_t run[kLabelRun];
    for (; first < last; first += kLabelRun) {
      const int64_t count = std::min(kLabelRun, last - first);
      visit(first, run, count, resolve_run(labels, first, count, sizeof *run, run));
    }
  });
}

}  // namespace

bool resolve_run(const Labels& labels, int64_t first, int64_t count, int size, void* to) {
  const char* indices = labels.data + first * size_of(labels.dtype);
  int64_t widened[kLabelRun];
  if (size_of(labels.dtype) != sizeof(int64_t)) {
    kernels().converter(labels.dtype, Dtype::I64)(indices, reinterpret_cast<char*>(widened), count, {});
    indices = reinterpret_cast<char*>(widened);
  }
  const LabelRule rule = labels.dtype == Dtype::U64 ? labels.rule.for_uint64() : labels.rule;
  return kernels().resolve[__builtin_ctz(size)](reinterpret_cast<const int64_t*>(indices), to, count, rule);
}

std::optional<int64_t> check_labels(const Labels& labels) {
  if (labels.rule.out_of_range != OutOfRange::Error) return {};
  std::atomic<int64_t> refused = labels.count;
  for_each_run(labels, [&](int64_t first, const int64_t* run, int64_t count, bool strayed) {
    if (!strayed) return;
    const int64_t found = first + (std::find(run, run + count, kOffLabel) - run);
    for (int64_t seen = refused; found < seen && !refused.compare_exchange_weak(seen, found);) {
    }
  });
  return refused < labels.count ? std::optional(refused.load()) : std::nullopt;
}

void resolve_labels(const Labels& labels, const Operand& out) {
  const Stage store = kernels().converter(Dtype::I64, out.dtype);
  for_each_run(labels, [&](int64_t first, const int64_t* run, int64_t count, bool) {
    store(reinterpret_cast<const char*>(run), out.data + first * size_of(out.dtype), count, out);
  });
}

}  // namespace torchext::cpu
