#include "cpu/tile_runner.h"

#include "core/offsets.h"
#include "cpu/totals.h"

namespace torchext::cpu {
namespace {

// Rows this short are summed faster as the columns of their transpose.
constexpr int64_t kLongestTransposedRow = 16;

}  // namespace

void TileRunner::run(const Plan& box, char* const (&origin)[kSlots]) {
  const int64_t all_columns = box.axes[0].extent, all_rows = box.axes[1].extent;
  if (box.rank == 2 && all_columns <= tiling_.columns && all_rows <= tiling_.rows) {
    return run_tile(origin, 1, all_rows, all_columns);
  }
  int64_t tile[kMaxRank] = {tiling_.columns, tiling_.rows};
  for (int d = 2; d < box.rank; ++d) tile[d] = 1;
  const int64_t planes = tile[2] = tiling_.stacks ? box.axes[2].extent : 1;
  Plan grid = box.boxes(tile);
  const int across = tiling_.revisit ? grid.rank - 2 : 0;
  grid.move(1, across + 1);
  grid.move(0, across);

  Odometer where(grid);
  do {
    char* at[kSlots];
    for (int slot = 0; slot < kSlots; ++slot) at[slot] = origin[slot] + where.offset(slot);
    run_tile(at, planes, lesser(tile[1], all_rows - where.index(across + 1) * tile[1]),
             lesser(tile[0], all_columns - where.index(across) * tile[0]));
  } while (where.next());
}

void TileRunner::run_tile(char* const (&at)[kSlots], int64_t planes, int64_t rows, int64_t columns) {
  const MapJob& job = tiling_.job;
  const auto view = [&](int slot) {
    return View{at[slot], job.plan.axes[1].stride[slot], job.plan.axes[0].stride[slot]};
  };
  Tile tile;
  tile.rows = tiling_.flat ? 1 : rows;
  tile.columns = tiling_.flat ? rows * columns : columns;
  tile.settings = job.settings;
  tile.prefetch = tiling_.prefetch;
  tile.bypass = tiling_.bypass;
  tile.whole_sums = tiling_.whole_sums;
  for (int slot = 0; slot < kSlots; ++slot) {
    if (!tiling_.uses(slot)) {
      tile.streams[slot] = kUnusedStream;
    } else if (tiling_.direct[slot]) {
      tile.streams[slot] = {at[slot], view(slot).row, view(slot).column * tiling_.lanes,
                            tiling_.coded[slot] ? &job.operands[slot] : nullptr};
    } else if (slot < kInputs) {
      tile.streams[slot] = load(slot, view(slot), rows, columns);
    } else {
      tile.streams[slot] = {buffers_[slot].bytes, columns * tiling_.computed_size,
                            tiling_.lanes * tiling_.computed_size};
    }
  }
  tiling_.loop(tile);
  while (--planes) {
    for (int slot = 0; slot < kSlots; ++slot) tile.streams[slot].data += job.plan.axes[2].stride[slot];
    tiling_.loop(tile);
  }
  for (int slot = kOut; slot < kSlots; ++slot) {
    if (!tiling_.uses(slot) || tiling_.direct[slot]) continue;
    if (job.operands[slot].summed) {
      sum(slot, view(slot), rows, columns);
    } else {
      const View computed = {buffers_[slot].bytes, columns * tiling_.computed_size, tiling_.computed_size};
      tiling_.pipelines[slot].run(computed, view(slot), rows, columns, spare_);
    }
  }
}

Stream TileRunner::load(int slot, View from, int64_t rows, int64_t columns) {
  const int size = tiling_.compute_size;
  const bool spread = tiling_.flat && (from.row || from.column);
  // Every vector of a flat run holds the same values of a row that divides it.
  const bool periodic = spread && !from.row && tiling_.lanes % columns == 0;
  if (periodic) rows = tiling_.lanes / columns;
  const int64_t own_rows = from.row ? rows : 1, own_columns = from.column ? columns : 1;
  const int64_t wanted_rows = spread ? rows : own_rows,
                wanted_columns = spread || from.column ? columns : tiling_.lanes;
  Loaded& loaded = loaded_[slot];
  if (loaded.from == from.data && loaded.rows >= wanted_rows && loaded.columns == wanted_columns) return loaded.stream;

  const Pipeline& pipeline = tiling_.pipelines[slot];
  const View buffer = {buffers_[slot].bytes, wanted_columns * size, size};
  const bool advances = !periodic && (spread || from.column);
  const Stream stream = {buffer.data, from.row ? buffer.row : 0, advances ? tiling_.lanes * size : 0};
  loaded = {from.data, wanted_rows, wanted_columns, stream};
  if (pipeline.empty() || (own_rows == wanted_rows && own_columns == wanted_columns)) {
    pipeline.run(from, buffer, wanted_rows, wanted_columns, spare_);
  } else {
    // Each value is converted once, and broadcast afterwards.
    const View compact = {compact_.bytes, from.row ? own_columns * size : 0, from.column ? size : 0};
    pipeline.run(from, compact, own_rows, own_columns, spare_);
    copy_block(size, compact, buffer, wanted_rows, wanted_columns);
  }
  return stream;
}

// Adds results that the loop left in a buffer to their totals.
void TileRunner::sum(int slot, View totals, int64_t rows, int64_t columns) {
  const Pipeline& pipeline = tiling_.pipelines[slot];
  const Dtype dtype = tiling_.job.terms;
  const int size = size_of(dtype);
  char* terms = buffers_[slot].bytes;
  if (!pipeline.empty()) {
    pipeline.run({terms, 0, pipeline.first_size()}, {compact_.bytes, 0, size}, 1, rows * columns, spare_);
    terms = compact_.bytes;
  }
  const auto add = [&](Sink sink, char* from, char* to, int64_t count, int64_t length) {
    add_terms(sink, dtype, from, {to, totals.row, 0}, count, length);
  };

  if (!totals.column && !totals.row) {
    add(kSumRows, terms, totals.data, 1, rows * columns);
  } else if (!totals.column && tiling_.columns <= kLongestTransposedRow) {
    copy_block(size, {terms, size, columns * size}, {spare_[0].bytes, rows * size, size}, columns, rows);
    add(kSumColumns, spare_[0].bytes, totals.data, columns, rows);
  } else if (!totals.column || !totals.row) {
    add(totals.column ? kSumColumns : kSumRows, terms, totals.data, rows, columns);
  } else if (totals.row == columns * kTotalSize) {
    add(kSumColumns, terms, totals.data, 1, rows * columns);
  } else {
    for (int64_t r = 0; r < rows; ++r)
      add(kSumColumns, terms + r * columns * size, totals.data + r * totals.row, 1, columns);
  }
}

}  // namespace torchext::cpu
