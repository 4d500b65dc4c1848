#include "core/plan.h"

#include <algorithm>

namespace torchext {
namespace {

// Negative if x belongs inside y, positive if outside, and 0 if no operand walks both.
int compare(const Axis& x, const Axis& y, int lead) {
  for (int turn = 0; turn < kSlots; ++turn) {
    const int slot = (lead + turn) % kSlots;
    if (x.stride[slot] != 0 && y.stride[slot] != 0 && x.stride[slot] != y.stride[slot]) {
      return x.stride[slot] < y.stride[slot] ? -1 : 1;
    }
  }
  return 0;
}

bool continues(const Axis& inner, const Axis& outer) {
  for (int slot = 0; slot < kSlots; ++slot) {
    if (inner.stride[slot] * inner.extent != outer.stride[slot]) return false;
  }
  return true;
}

}  // namespace

int64_t Plan::size() const {
  int64_t total = 1;
  for (int d = 0; d < rank; ++d) total *= axes[d].extent;
  return total;
}

int64_t Plan::footprint(int slot) const {
  int64_t total = 1;
  for (int d = 0; d < rank; ++d) total *= axes[d].stride[slot] != 0 ? axes[d].extent : 1;
  return total;
}

int Plan::largest_slot() const {
  return std::ranges::max({kOut, kSecondOut, kA, kB, kC}, {}, [&](int slot) { return footprint(slot); });
}

void Plan::simplify(int lead, int first) {
  if (rank - first < 2) return;
  for (int next = first + 1; next < rank; ++next) {
    int place = next;
    for (int d = next - 1; d >= first; --d) {
      const int order = compare(axes[next], axes[d], lead);
      if (order > 0) break;
      if (order < 0) place = d;
    }
    move(next, place);
  }
  int last = first;
  for (int d = first + 1; d < rank; ++d) {
    if (continues(axes[last], axes[d])) {
      axes[last].extent *= axes[d].extent;
    } else {
      axes[++last] = axes[d];
    }
  }
  rank = last + 1;
}

void Plan::move(int from, int to) {
  for (; from > to; --from) std::swap(axes[from], axes[from - 1]);
  for (; from < to; ++from) std::swap(axes[from], axes[from + 1]);
}

void Plan::pad_to(int least_rank) {
  while (rank < least_rank) axes[rank++] = {1, {}};
}

Plan Plan::boxes(const int64_t* box) const {
  Plan grid = *this;
  for (int d = 0; d < rank; ++d) {
    grid.axes[d].extent = box[d] >= axes[d].extent ? 1 : ceil_div(axes[d].extent, box[d]);
    for (int64_t& stride : grid.axes[d].stride) stride *= box[d];
  }
  return grid;
}

}  // namespace torchext
