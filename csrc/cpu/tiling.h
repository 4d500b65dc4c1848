#pragma once

// How a map's plan is cut into tiles: axis 0 gives a tile's columns, and axis 1 its rows. See Note [Tiles].

#include "cpu/pipeline.h"

namespace torchext::cpu {

struct Tiling {
  // Orders the job's plan, and picks its tiles and loop.
  explicit Tiling(MapJob& job);

  const MapJob& job;
  int slots_used = 0;  // a bit for each
  int compute_size, lanes, cost;
  int computed_size;  // of what the loop stores

  int64_t rows, columns;
  bool flat = false;     // rows are short, so every operand is presented as one run
  bool revisit = false;  // no operand is as large as the loop: finish with one tile before moving to the next

  TileLoop loop;
  Sink sinks[kOutputs];
  Pipeline pipelines[kSlots];
  bool direct[kSlots];  // the loop reads or writes the operand's own memory

  bool coded[kSlots] = {};  // and converts it with its codec
  bool prefetch = false, bypass = false;
  bool stacks = false;      // tiles along axis 2 differ only in their addresses
  bool whole_sums = false;  // a column is one block of terms and all of its sum, so the loop stores the output itself

  bool uses(int slot) const { return slots_used >> slot & 1; }
  bool has_totals(int slot) const { return job.operands[slot].summed && !whole_sums; }

 private:
  void choose_axes(Plan& plan);
  void choose_loop(const TileLoops& loops);
  void choose_codec(const TileLoops& loops);
  bool is_contiguous(int slot) const;
  void choose_extents();
  void choose_traffic();
  bool columns_are_whole_sums() const;
};

}  // namespace torchext::cpu
