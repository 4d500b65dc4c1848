// The reorder engine: copies a box in blocks that read and write long runs. See Note [Layouts].

#include <algorithm>
#include <utility>

#include "cpu/drivers.h"
#include "cpu/runtime.h"
#include "cpu/tile_runner.h"
#include "cpu/totals.h"

namespace torchext::cpu {
namespace {

constexpr int64_t kRunBytes = 1 << 10;  // on both sides, so that whole cache lines move and prefetchers lock on
constexpr int64_t kFarBytes = 1 << 20;
constexpr int64_t kBlockBytes = 32 << 10;

alignas(16) const char zeros[16] = {};

// Axis numbers, from the smallest stride in a slot to the largest.
struct Order {
  int axes[kMaxRank];

  Order(const Plan& plan, int slot) {
    const auto key = [&](int d) { return static_cast<uint64_t>(plan.axes[d].stride[slot] - 1); };
    for (int d = 0; d < plan.rank; ++d) {
      int place = d;
      for (; place > 0 && key(axes[place - 1]) > key(d); --place) axes[place] = axes[place - 1];
      axes[place] = d;
    }
  }
};

// Grows a block along a slot's innermost axes until they span `wanted` elements.
void grow(const Plan& plan, int slot, int64_t wanted, int64_t* block) {
  const Order order(plan, slot);
  for (int i = 0; i < plan.rank && wanted > 1; ++i) {
    const int d = order.axes[i];
    const int64_t extent = plan.axes[d].extent;
    // Equal parts, of whole vectors where they are long.
    int64_t part = ceil_div(extent, std::max<int64_t>(extent / wanted, 1));
    if (part > 64) part = std::min(extent, ceil_div<int64_t>(part, 64) * 64);
    block[d] = std::max(block[d], part);
    wanted = block[d] < extent ? 1 : ceil_div(wanted, extent);
  }
}

void choose_block(const Plan& plan, int element_size, int64_t padding, bool casts, int64_t* block) {
  std::fill_n(block, plan.rank, 1);
  if (padding) block[0] = plan.axes[0].extent;
  const auto bytes = [&] {
    int64_t size = element_size * (block[0] + padding);
    for (int d = 1; d < plan.rank; ++d) size *= block[d];
    return size;
  };
  // A cast makes one call for each run of the source. Where whole rows move beyond the L2 cache, long reads gain more
  // than long writes.
  const bool far = !casts && plan.axes[0].stride[kA] == element_size && plan.size() * element_size >= kFarBytes;
  const int64_t read = (casts ? 8 : far ? 4 : 1) * kRunBytes, written = far ? kRunBytes / 2 : kRunBytes;
  grow(plan, kA, read / element_size, block);
  for (int64_t run = written; run == written || (bytes() < kBlockBytes && run <= kBlockBytes); run *= 2) {
    grow(plan, kOut, std::max<int64_t>(run / element_size * block[0] / (block[0] + padding), 1), block);
  }
}

void copy_box(int element_size, const char* from, char* to, const Plan& box, int64_t padding) {
  Copy copy = {from, to, {}, {}, {}, padding};
  Plan outer;
  for (int d = 0; d < box.rank; ++d) {
    if (d >= 3) {
      outer.add(box.axes[d]);
      continue;
    }
    copy.extent[d] = box.axes[d].extent;
    copy.from_stride[d] = box.axes[d].stride[kA];
    copy.to_stride[d] = box.axes[d].stride[kOut];
  }
  Odometer where(outer);
  do {
    copy.from = from + where.offset(kA);
    copy.to = to + where.offset(kOut);
    kernels().run(element_size, copy);
  } while (where.next());
}

// Casts a block into `staged`, in the source's own order, and points the block's slot kA at the result.
void cast_box(const ReorderJob& job, char* const (&origin)[kSlots], Plan& box, char* staged) {
  MapJob cast;
  cast.functor = job.cast;
  cast.settings = job.settings;
  cast.result = job.cast == FunctorId::Quantize ? job.operands[kOut].dtype : Dtype::F32;
  char* at[kSlots];
  for (int slot = 0; slot < kSlots; ++slot) {
    cast.operands[slot] = job.operands[slot];
    cast.operands[slot].data = at[slot] = slot == kOut ? staged : origin[slot];
  }
  const Order order(box, kA);
  int64_t stride = job.target_size;
  for (int i = 0; i < box.rank; ++i) {
    Axis& axis = box.axes[order.axes[i]];
    cast.plan.add({axis.extent, {axis.stride[kA], axis.stride[kB], axis.stride[kC], stride, 0}});
    axis.stride[kA] = std::exchange(stride, stride * axis.extent);
  }
  if (job.cast == FunctorId::Identity) return convert(cast);
  const Tiling tiling(cast);
  TileRunner(tiling).run(cast.plan, at);
}

}  // namespace

void reorder(const ReorderJob& job, Box& box) {
  Plan& plan = box.plan;
  const bool casts = job.casts && !box.zeros;
  box.order_axes();

  char* data[kSlots] = {};
  for (int slot = 0; slot < kSlots; ++slot) {
    if (job.operands[slot].data) data[slot] = job.operands[slot].data + box.offset[slot];
  }
  if (box.zeros) data[kA] = const_cast<char*>(zeros);
  const int element_size = std::max(job.source_size, job.target_size);
  const int64_t bytes = plan.size() / plan.axes[0].extent * (plan.axes[0].extent + box.padding) * element_size;
  if (bytes <= kBlockBytes && !casts) return copy_box(job.target_size, data[kA], data[kOut], plan, box.padding);

  int64_t block[kMaxRank];
  choose_block(plan, element_size, box.padding, casts, block);
  const Plan blocks = plan.boxes(block);
  const auto copy_blocks = [&](int64_t first, int64_t last) {
    Scratch scratch;
    int64_t block_bytes = job.target_size;
    for (int d = 0; d < plan.rank; ++d) block_bytes *= block[d];
    for (Odometer where(blocks, first); first < last; ++first, where.next()) {
      Plan part = plan;
      where.clip(plan, block, part);
      char* origin[kSlots];
      for (int slot = 0; slot < kSlots; ++slot) origin[slot] = data[slot] + where.offset(slot);
      char* from = casts ? scratch.reserve(block_bytes) : origin[kA];
      if (casts) cast_box(job, origin, part, from);
      copy_box(job.target_size, from, origin[kOut], part, box.padding);
    }
  };
  // Elements that move one at a time cost more than their bytes.
  const bool in_vectors = plan.axes[0].stride[kOut] == job.target_size &&
                          std::min(plan.axes[0].stride[kA], plan.axes[1].stride[kA]) <= job.source_size;
  std::max(bytes, in_vectors ? 0 : 16 * plan.size()) < 2 * kTaskBytes ? copy_blocks(0, blocks.size())
                                                                      : run_tasks(blocks.size(), copy_blocks);
}

}  // namespace torchext::cpu
