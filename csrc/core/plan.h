#pragma once

// Note [Loop plan]
// Every kernel walks a plan: a list of axes, innermost first, each with an extent and one stride in bytes for each
// operand. A broadcast input has stride 0 along the axes that it lacks, and so has an output along the axes that are
// summed away. Axes of extent 1 are left out, so a size that fits 64 bits never needs more than 63 of them.

#include <cstdint>

#include "core/portable.h"

namespace torchext {

enum Slot : int { kA, kB, kC, kOut, kSecondOut, kSlots };
constexpr int kInputs = kOut;
constexpr int kOutputs = kSlots - kOut;
constexpr int kMaxRank = 66;

struct Axis {
  int64_t extent;
  int64_t stride[kSlots];
};

struct Plan {
  int rank = 0;
  Axis axes[kMaxRank];

  // Copies touch only the axes in use.
  Plan() {}
  Plan(const Plan& other) { *this = other; }
  Plan& operator=(const Plan& other) {
    for (rank = 0; rank < other.rank; ++rank) axes[rank] = other.axes[rank];
    return *this;
  }

  void add(const Axis& axis) {
    if (axis.extent != 1) axes[rank++] = axis;
  }

  int64_t size() const;

  // How many distinct elements an operand has.
  int64_t footprint(int slot) const;

  // The operand with the most elements; among equals, an output.
  int largest_slot() const;

  // Orders the axes from `first` on by stride, with `lead` deciding where operands disagree, and merges those that
  // every operand walks as one.
  void simplify(int lead, int first = 0);

  // Moves one axis, keeping the order of the others.
  void move(int from, int to);

  // Appends axes of extent 1.
  void pad_to(int least_rank);

  // The plan that steps through this one in boxes with the given extents.
  Plan boxes(const int64_t* box) const;
};

}  // namespace torchext
