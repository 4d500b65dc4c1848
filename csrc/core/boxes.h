#pragma once

// Lowers a layout to boxes for the reorder engine. See Note [Layouts].

#include <functional>
#include <span>

#include "core/layout.h"
#include "core/map_job.h"

namespace torchext {

// A strided copy from slot kA to slot kOut. Slots kB and kC are a scale and a zero point for each element.
struct Box {
  Plan plan;
  int64_t offset[kSlots] = {};
  int64_t padding = 0;  // zeros that continue the destination's axis 0, which then has its place even at extent 1
  bool zeros = false;   // fills the destination, and has no source

  // Puts the destination's innermost axis first and the source's second, among at least three.
  void order_axes();
};

// What every box of one conversion shares.
struct ReorderJob {
  Operand operands[kSlots];  // dtypes matter only with a cast
  int source_size, target_size;
  bool casts = false;
  FunctorId cast = FunctorId::Identity;  // or Quantize or Dequantize
  Settings settings;
};

struct Layout {
  const Format& format;
  bool packs;  // else it unpacks
  int64_t c0, groups, sharing;
  ByLetter<Axis> plain;           // the plain side's extents, and its strides in every slot but the storage's
  std::span<const Axis> leading;  // a matrix's other axes, likewise
  std::span<const int64_t> storage_strides;
};

// Boxes of zeros come first. Later boxes may overwrite them.
void for_each_box(const Layout& layout, const std::function<void(Box&)>& visit);

// Where one element lands. The index's letters and leading axes are as in `layout.plain` and `layout.leading`.
int64_t storage_offset(const Layout& layout, const ByLetter<int64_t>& index, std::span<const int64_t> leading);

}  // namespace torchext
