#pragma once

// Note [Partition]
// A plan is cut into equal boxes, one for each task, by its shape alone: so a sum adds the same terms in the same
// order on any number of threads. A task keeps its own totals for the part of each summed output that it touches.
// Where several tasks touch one part, their totals are kept, up to a cap, and added in the tasks' order at the end.

#include "core/plan.h"

namespace torchext::cpu {

struct Partition {
  int64_t box[kMaxRank];
  int64_t tasks = 1;

  struct Output {
    int64_t totals = 0;   // that one task holds; 0 if the output is not summed
    int64_t sharers = 1;  // tasks that add to each of them
  } outputs[kOutputs];
};

struct PartitionRules {
  int64_t task_size;                   // elements that are worth a thread
  int64_t least[3];                    // boxes are no smaller along the first axes, unless the totals need it
  int64_t totals_each[kOutputs] = {};  // for each element of a summed output
  bool square = false;                 // boxes reuse their inputs, so long runs matter less than short sides
};

// Fails only with two summed outputs, if their partial sums would pass the cap.
bool partition(const Plan& plan, const PartitionRules& rules, Partition& result);

}  // namespace torchext::cpu
