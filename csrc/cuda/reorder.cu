// The reorder engine. See Note [Layouts] and Note [Phases].

#include <algorithm>

#include "cuda/drivers.h"
#include "cuda/elements.h"
#include "cuda/transpose_tile.h"
#include "cuda/walk.h"

namespace torchext::cuda {
namespace {

// Reads an element as the destination will hold it.
struct Source {
  const char* data[kInputs];
  float numbers[kInputs];  // a scale or zero point, where there is no data
  int size;
  bool casts;
  FunctorId cast;
  Dtype from, to;

  TX_INLINE Bytes16 read(int64_t at, int64_t scale_at, int64_t zero_point_at) const {
    if (!data[kA]) return {};
    const Bytes16 x = read_bits(data[kA] + at, size);
    return casts ? Bytes16{converted(x.low, scale_at, zero_point_at), 0} : x;
  }

  TX_INLINE uint64_t converted(uint64_t x, int64_t scale_at, int64_t zero_point_at) const {
    if (cast == FunctorId::Identity) {
      if (from == Dtype::F64) return encode_outlined(bit_cast<double>(x), to);
      return is_float(from) ? encode(decode<float>(x, from), to)
                            : encode_outlined(decode_outlined<int128>(x, from), to);
    }
    const float value = decode<float>(x, from);
    const float scale = data[kB] ? read_as<float>(data[kB] + scale_at) : numbers[kB];
    const float zero_point = data[kC] ? read_as<float>(data[kC] + zero_point_at) : numbers[kC];
    return cast == FunctorId::Quantize ? quantize(value, scale, zero_point, to)
                                       : encode(Dequantize{}.value(value, scale, zero_point), to);
  }
};

struct ReorderArguments {
  Source source;
  char* out;
  int size;        // of what is written
  int64_t filled;  // steps along axis 0 that have a source; the rest are padding
  Walk walk;
};

// One unit for each thread, in the destination's order.
struct CopyKernel : ReorderArguments, SinglePhase {
  template <int>
  TX_INLINE void run(int64_t block, int thread, Shared&) const {
    const int64_t position = block * kThreads + thread;
    if (position >= walk.size()) return;
    const Place place = walk.locate(position);
    const auto& at = place.offset;
    write_bits(out + at[kOut], size, place.first_index < filled ? source.read(at[kA], at[kB], at[kC]) : Bytes16{});
  }
};

// Reads a tile along the source's innermost axis, and writes it along the destination's.
template <class Word>
struct TransposeKernel : ReorderArguments {
  static constexpr int kPhases = 2;

  struct Shared {
    Word words[TransposeTile::kElements];
  };

  Axis across, down;
  TransposeTile tile;
  Divider tiles_across, tiles_down;

  template <int kPhase>
  TX_INLINE void run(int64_t block, int thread, Shared& shared) const {
    const Place place = walk.locate(block);
    const uint64_t tile_row = tiles_across.quotient(static_cast<uint64_t>(block));
    const int64_t first_column = place.first_index * tile.columns();
    const int64_t first_row = (tile_row - tiles_down.quotient(tile_row) * tiles_down.divisor()) * tile.rows();
    TX_UNROLL for (int turn = 0; turn < TransposeTile::kElements / kThreads; ++turn) {
      const auto [column, row] =
          kPhase == 0 ? tile.to_read(turn * kThreads + thread) : tile.to_write(turn * kThreads + thread);
      if (column >= lesser<int64_t>(tile.columns(), across.extent - first_column) ||
          row >= lesser<int64_t>(tile.rows(), down.extent - first_row))
        continue;
      const auto at = [&, column = column, row = row](int slot) {
        return place.offset[slot] + column * across.stride[slot] + row * down.stride[slot];
      };
      Word& word = shared.words[tile.word(column, row)];
      if constexpr (kPhase == 0) {
        word = first_column + column < filled ? source.read(at(kA), at(kB), at(kC)).low : 0;
      } else {
        write_bits(out + at(kOut), size, {word, 0});
      }
    }
  }
};

template <class Word>
void transpose(ReorderArguments& arguments, const Plan& plan) {
  const Axis across = plan.axes[0], down = plan.axes[1];
  const TransposeTile tile(across.extent, down.extent);
  for (int d = 0; d < plan.rank; ++d)
    arguments.walk.add(plan.axes[d], d == 0 ? tile.columns() : d == 1 ? tile.rows() : 1);
  launch(TransposeKernel<Word>{arguments, across, down, tile, Divider(ceil_div<int64_t>(across.extent, tile.columns())),
                               Divider(ceil_div<int64_t>(down.extent, tile.rows()))},
         arguments.walk.size());
}

// How many elements along axis 0 can move as one unit of up to 16 bytes.
int64_t unit_for(const ReorderArguments& arguments, const Plan& plan) {
  const Axis& axis = plan.axes[0];
  const int size = arguments.size;
  const char* from = arguments.source.data[kA];
  if (arguments.source.casts || axis.stride[kOut] != size || (from && axis.stride[kA] != size)) return 1;
  int64_t unit = 16 / size;
  while (unit > 1 && ((axis.extent | arguments.filled) % unit || !is_aligned(from, plan, kA, 1, unit * size) ||
                      !is_aligned(arguments.out, plan, kOut, 1, unit * size))) {
    unit /= 2;
  }
  return unit;
}

}  // namespace

void reorder(const ReorderJob& job, Box& box) {
  box.order_axes();
  Plan& plan = box.plan;
  ReorderArguments arguments = {
      {{}, {}, job.source_size, job.casts && !box.zeros, job.cast, job.operands[kA].dtype, job.operands[kOut].dtype},
      job.operands[kOut].data + box.offset[kOut],
      job.target_size,
      plan.axes[0].extent,
      {}};
  for (int slot = 0; slot < kInputs && !box.zeros; ++slot) {
    const Operand& operand = job.operands[slot];
    if (operand.number) {
      arguments.source.numbers[slot] = read_as<float>(operand.data);
    } else if (operand.data) {
      arguments.source.data[slot] = operand.data + box.offset[slot];
    }
  }
  plan.axes[0].extent += box.padding;

  const int64_t source_step = plan.axes[1].stride[kA];
  if (source_step && source_step < plan.axes[0].stride[kA] && job.target_size <= 8) {
    return job.target_size == 8 ? transpose<uint64_t>(arguments, plan) : transpose<uint32_t>(arguments, plan);
  }
  const int64_t unit = unit_for(arguments, plan);
  arguments.size *= unit, arguments.source.size *= unit, arguments.filled /= unit;
  for (int d = 0; d < plan.rank; ++d) arguments.walk.add(plan.axes[d], d == 0 ? unit : 1);
  launch(CopyKernel{arguments, {}}, ceil_div<int64_t>(arguments.walk.size(), kThreads));
}

}  // namespace torchext::cuda
