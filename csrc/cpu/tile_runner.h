#pragma once

#include "cpu/tiling.h"

namespace torchext::cpu {

// Runs a tiling on one thread, and owns that thread's buffers.
class TileRunner {
 public:
  explicit TileRunner(const Tiling& tiling) : tiling_(tiling) {}

  // `box` is a part of the job's plan, and `origin` each operand's address there.
  void run(const Plan& box, char* const (&origin)[kSlots]);

 private:
  void run_tile(char* const (&at)[kSlots], int64_t planes, int64_t rows, int64_t columns);
  Stream load(int slot, View from, int64_t rows, int64_t columns);
  void sum(int slot, View totals, int64_t rows, int64_t columns);

  // What each input's buffer holds, so that a broadcast operand is prepared once.
  struct Loaded {
    char* from = nullptr;
    int64_t rows, columns;
    Stream stream;
  };

  const Tiling& tiling_;
  Loaded loaded_[kInputs];
  Buffer buffers_[kSlots], compact_, spare_[2];
};

}  // namespace torchext::cpu
