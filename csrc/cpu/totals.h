#pragma once

// The totals of one summed output, from zero to their place in the tensor. See Note [Partition].

#include <memory>

#include "core/map_job.h"
#include "core/offsets.h"
#include "cpu/partition.h"

namespace torchext::cpu {

constexpr int kTotalSize = 8;

// Uninitialised bytes, on the stack if they are few.
class Scratch {
 public:
  char* reserve(int64_t bytes);

 private:
  alignas(64) char local_[4096];
  std::unique_ptr<char[]> heap_;
};

class Totals {
 public:
  // Points the plan's `slot` at the totals in place of the output. Each element may stand for a run of totals, the
  // `classes`, whose stride[kOut] is the output's; they lie at `class_stride()`.
  Totals(Plan& plan, int slot, const Partition& cut, const Operand& output, Dtype dtype, Axis classes = {1, {}});

  int64_t class_stride() const { return classes_.stride[kA]; }

  // Zeroed totals for a task.
  char* begin(int64_t task, Scratch& scratch) const;

  // Stores them, unless other tasks share them. `where` is the task's place among the boxes.
  void end(const Odometer& where, char* totals) const;

  // Adds up and stores those that were shared.
  void finish() const;

 private:
  void store(const Odometer& where, char* totals) const;

  const Partition& cut_;
  Operand output_;
  Dtype dtype_;
  Plan plan_;  // from totals in kA to the output in kOut
  Axis classes_;
  int64_t count_, bytes_;
  Scratch kept_;
  char* shared_ = nullptr;
};

}  // namespace torchext::cpu
