#include "cpu/totals.h"

#include <cstring>
#include <utility>

#include "cpu/drivers.h"
#include "cpu/kernels.h"
#include "cpu/runtime.h"

namespace torchext::cpu {
namespace {

constexpr int64_t kCacheLine = 64;
constexpr int64_t kSpareBytes = 128;  // see kSumColumns

}  // namespace

char* Scratch::reserve(int64_t bytes) {
  if (bytes <= static_cast<int64_t>(sizeof local_)) return local_;
  if (!heap_) heap_.reset(new char[bytes + kCacheLine]);
  return heap_.get() + -reinterpret_cast<uintptr_t>(heap_.get()) % kCacheLine;
}

Totals::Totals(Plan& plan, int slot, const Partition& cut, const Operand& output, Dtype dtype, Axis classes)
    : cut_(cut),
      output_(output),
      dtype_(dtype),
      classes_(classes),
      count_(cut.outputs[slot - kOut].totals),
      bytes_(ceil_div(count_ * kTotalSize + kSpareBytes, kCacheLine) * kCacheLine) {
  int64_t stride = kTotalSize;
  // The totals take the output's order as far as the classes go, so that storing them transposes nothing.
  const auto place_classes = [&] {
    classes_.stride[kA] = stride;
    stride *= classes_.extent;
  };
  plan_.rank = plan.rank;
  for (int d = 0; d < plan.rank; ++d) {
    int64_t& own = plan.axes[d].stride[slot];
    if (own > classes_.stride[kOut] && !classes_.stride[kA]) place_classes();
    plan_.axes[d] = {plan.axes[d].extent, {own ? stride : 0, 0, 0, own, 0}};
    if (own) own = std::exchange(stride, stride * cut.box[d]);
  }
  if (!classes_.stride[kA]) place_classes();
  if (cut.outputs[slot - kOut].sharers > 1) shared_ = kept_.reserve(bytes_ * cut.tasks);
}

char* Totals::begin(int64_t task, Scratch& scratch) const {
  return static_cast<char*>(std::memset(shared_ ? shared_ + task * bytes_ : scratch.reserve(bytes_), 0, bytes_));
}

void Totals::end(const Odometer& where, char* totals) const {
  if (!shared_) store(where, totals);
}

void Totals::finish() const {
  if (!shared_) return;
  // Two walks over the tasks' totals: one to each part of the output, and one to the tasks that share a part.
  Plan parts = plan_.boxes(cut_.box), sharers = parts;
  int64_t stride = bytes_;
  for (int d = 0; d < plan_.rank; ++d) {
    parts.axes[d].stride[kB] = sharers.axes[d].stride[kB] = std::exchange(stride, stride * parts.axes[d].extent);
    (plan_.axes[d].stride[kOut] ? sharers : parts).axes[d].extent = 1;
  }
  const auto finish_parts = [&](int64_t first, int64_t last) {
    for (Odometer part(parts, first); first < last; ++first, part.next()) {
      char* totals = shared_ + part.offset(kB);
      for (Odometer sharer(sharers); sharer.next();) {
        kernels().accumulate[static_cast<int>(dtype_)](totals + sharer.offset(kB), totals, count_, {});
      }
      store(part, totals);
    }
  };
  bytes_* cut_.tasks < 2 * kTaskBytes ? finish_parts(0, parts.size()) : run_tasks(parts.size(), finish_parts);
}

void Totals::store(const Odometer& where, char* totals) const {
  MapJob job;
  job.compute = job.result = dtype_;
  job.operands[kA] = {totals, dtype_};
  job.operands[kOut] = output_;
  Plan part = plan_;
  where.clip(plan_, cut_.box, part);
  for (int d = 0; d < part.rank; ++d) {
    if (part.axes[d].stride[kOut]) job.plan.add(part.axes[d]);
    job.operands[kOut].data += where.index(d) * cut_.box[d] * part.axes[d].stride[kOut];
  }
  job.plan.add(classes_);
  convert(job);
}

}  // namespace torchext::cpu
