#pragma once

// Note [Tiles]
// Only the innermost loops are built for each ISA, and only the tile loops are templates on functor and compute type.
// The drivers are ordinary code: they cut a plan into tiles, and call these loops through function pointers. Operands
// that are not contiguous in the compute type pass through buffers that fit the L1 cache.

#include "core/labels.h"
#include "core/map_job.h"

namespace torchext::cpu {

constexpr int64_t kBlockTerms = 16;  // that are added in the compute type

// What a tile does with a result. Sums are added to totals of `total_dtype`.
enum Sink : int {
  kUnused,
  kStore,
  kSumRows,     // one total for each row
  kSumColumns,  // one total for each column, with room for a whole vector after the last
  kSinks,
};

// Such a loop reads a broadcast operand as single elements. Others want a whole vector of each.
constexpr bool sums_columns_alone(Sink first, Sink second) {
  return (first == kSumColumns && second == kUnused) || (first == kUnused && second == kSumColumns);
}

// Narrow elements that a cheap functor's forward loop converts by itself, in place of a stage.
enum Codec : int { kFloat16, kBFloat16, kCodes, kUint8, kInt8, kInt16, kInt32, kCodecs };

struct Stream {
  char* data;
  int64_t row;                     // bytes to the next row
  int64_t step;                    // bytes to the next vector: 0 where a value is broadcast along the row
  const Operand* coded = nullptr;  // if the loop's codec applies
};

struct Tile {
  Stream streams[kSlots];
  int64_t rows, columns;
  Settings settings;
  bool prefetch = false;    // the rows that follow, where columns are summed
  bool bypass = false;      // the caches, when storing
  bool whole_sums = false;  // columns are stored as they are summed, with no totals
};

using TileLoop = void (*)(const Tile&);

struct TileLoops {
  TileLoop by_sinks[kSinks][kSinks];  // null where the driver must store, and sum afterwards
  TileLoop by_codec[kCodecs];
  int cost;
  bool byte_result;
};

// Converts or transforms a contiguous run. The source may be the destination if their elements have one size.
using Stage = void (*)(const char* from, char* to, int64_t count, const Operand&);

// A strided copy over three axes, innermost first.
struct Copy {
  const char* from;
  char* to;
  int64_t extent[3], from_stride[3], to_stride[3];
  int64_t padding = 0;  // zeros that continue the destination's axis 0
};

// One class's row of a one-hot. Labels have the size of an element, as do the values.
struct Selection {
  const char* labels;
  char* to;
  int64_t count, own_class;
  const char *on, *off;
  bool bypass;  // the caches
};

// Rows of a table, end to end. The table may be read up to kLongestGathered bytes from the start of a row.
struct Gather {
  const char* table;
  const int32_t* labels;
  char* to;
  int64_t count, bytes;
};
constexpr int kLongestGathered = 64;

// A complex double is aligned like a double.
struct Bits16 {
  uint64_t low, high;
};

struct Kernels {
  const char* isa;
  int vector_bytes;
  TileLoops tiles[2][kFunctors][kDtypes];  // forward and backward
  Stage convert[kDtypes][kDtypes];         // half types only to and from F32
  Stage affine[2], divide[2];              // F32 and F64
  Stage dequantize, quantize;
  Stage accumulate[kDtypes];  // F32, F64 and I64 terms, to their totals
  Stage round_to_odd;         // F64 to F32, so that a second rounding is harmless
  void (*gather)(const Gather&);

  // By log2 of the element size.
  bool (*resolve[4])(const int64_t* indices, void* labels, int64_t count, LabelRule);
  void (*select[4])(const Selection&);
  void (*copy[5])(const Copy&);

  TileLoops& loops(bool backward, FunctorId functor, Dtype compute) {
    return tiles[backward][static_cast<int>(functor)][static_cast<int>(compute)];
  }
  Stage& converter(Dtype from, Dtype to) { return convert[static_cast<int>(from)][static_cast<int>(to)]; }
  void run(int element_size, const Copy& job) const { copy[__builtin_ctz(element_size)](job); }
};

// Those of the widest ISA that this machine, and ATEN_CPU_CAPABILITY, allow.
Kernels& kernels();

}  // namespace torchext::cpu
