#include "core/boxes.h"

#include <algorithm>

namespace torchext {
namespace {

// The storage's extent and stride for each letter.
struct Storage {
  ByLetter<int64_t> extent;
  ByLetter<int64_t> stride = ByLetter<int64_t>::all(0);
  int slot;

  explicit Storage(const Layout& layout) : slot(layout.packs ? kOut : kA) {
    ByLetter<int64_t> plain;
    for (char letter : std::string_view("GNnCcDHW")) plain[letter] = layout.plain[letter].extent;
    extent = blocked_extents(layout.format, plain, layout.c0, layout.groups, layout.sharing);
    for_each_letter(layout, [&](char letter, int64_t step) { stride[letter] += step; });
  }

  template <class Visit>
  void for_each_letter(const Layout& layout, Visit visit) const {
    size_t axis = layout.storage_strides.size() - 1;
    int64_t merged = 1;
    for (auto letter = layout.format.axes.rbegin(); letter != layout.format.axes.rend() && *letter != 'B'; ++letter) {
      if (*letter == ',') {
        --axis;
        merged = 1;
      } else {
        visit(*letter, layout.storage_strides[axis] * merged);
        merged *= extent[*letter];
      }
    }
  }

  int64_t row_offset(int64_t row) const { return row / extent.n * stride.N + row % extent.n * stride.n; }
  int64_t channel_offset(int64_t channel) const {
    return channel / extent.c * stride.C + channel % extent.c * stride.c;
  }
};

// `blocks` stretches of `length` elements, from `skipped` elements into a range.
struct Segment {
  int64_t skipped, blocks, length;
};

// Cuts a range that starts anywhere into a partial block, whole blocks and a partial block.
template <class Visit>
void for_each_segment(int64_t start, int64_t count, int64_t block, Visit visit) {
  const int64_t head = std::min(count, (block - start % block) % block);
  const int64_t whole = (count - head) / block;
  const int64_t tail = count - head - whole * block;
  if (head) visit(Segment{0, 1, head});
  if (whole) visit(Segment{head, whole, block});
  if (tail) visit(Segment{count - tail, 1, tail});
}

// A part of the plain tensor that lies in storage as one matrix: all of it, the same group of every E, or one pixel.
struct Part {
  int64_t matrices = 1;
  int64_t plain_row = 0, h = 0, w = 0;
  int64_t row = 0, channel = 0;  // where it starts in storage
};

class Lowering {
 public:
  Lowering(const Layout& layout, const std::function<void(Box&)>& visit)
      : layout_(layout),
        plain_(layout.plain),
        storage_(layout),
        visit_(visit),
        rows_(plain_.N.extent / layout.groups),
        folded_(layout.format.packing == Packing::Folded),
        sparse_(folded_ || layout.groups > 1 || std::ranges::count(layout.format.axes, 'c') > 1) {}

  void run() const {
    if (layout_.packs) zero_padding();
    if (folded_) {
      for (int64_t h = 0; h < plain_.H.extent; ++h) {
        for (int64_t w = 0; w < plain_.W.extent; ++w) {
          copy({.h = h, .w = w, .channel = (h * plain_.W.extent + w) * kFoldedChannels});
        }
      }
      return;
    }
    for (int64_t group = 0; group < layout_.sharing; ++group) {
      copy({.matrices = ceil_div(layout_.groups - group, layout_.sharing),
            .plain_row = group * rows_,
            .row = group * rows_,
            .channel = group * plain_.C.extent});
    }
  }

 private:
  // `plain_step` elements of a plain axis, against one stride of the storage.
  Axis axis(int64_t extent, const Axis& plain, int64_t plain_step, int64_t storage_stride) const {
    Axis result = {extent, {}};
    for (int slot = 0; slot < kSlots; ++slot) result.stride[slot] = plain.stride[slot] * plain_step;
    result.stride[storage_.slot] = storage_stride;
    return result;
  }

  void finish(Box& box) const {
    for (size_t d = 0; d < layout_.leading.size(); ++d) {
      box.plan.add(axis(layout_.leading[d].extent, layout_.leading[d], !box.zeros, layout_.storage_strides[d]));
    }
    visit_(box);
  }

  // Sparse storage is cleared whole. Elsewhere only the last row block is: channels are padded as they are copied.
  void zero_padding() const {
    const int64_t filled = sparse_ ? 0 : rows_ % storage_.extent.n;
    if (!sparse_ && filled == 0) return;
    Box box;
    box.zeros = true;
    box.offset[kOut] = sparse_ ? 0 : storage_.row_offset(rows_);
    storage_.for_each_letter(layout_, [&](char letter, int64_t stride) {
      const int64_t extent = letter == 'N' && !sparse_ ? 1 : storage_.extent[letter] - (letter == 'n' ? filled : 0);
      box.plan.add(axis(extent, {}, 0, stride));
    });
    finish(box);
  }

  void copy(const Part& part) const {
    for_each_segment(part.row, rows_, storage_.extent.n, [&](Segment rows) {
      for_each_segment(part.channel, plain_.C.extent, layout_.c0,
                       [&](Segment channels) { copy(part, rows, channels); });
    });
  }

  void copy(const Part& part, Segment rows, Segment channels) const {
    Box box;
    for (int slot = 0; slot < kSlots; ++slot) {
      box.offset[slot] = (part.plain_row + rows.skipped) * plain_.N.stride[slot] +
                         channels.skipped * plain_.C.stride[slot] + part.h * plain_.H.stride[slot] +
                         part.w * plain_.W.stride[slot];
    }
    box.offset[storage_.slot] =
        storage_.row_offset(part.row + rows.skipped) + storage_.channel_offset(part.channel + channels.skipped);
    box.padding = layout_.packs && !sparse_ ? layout_.c0 - channels.length : 0;

    Plan& plan = box.plan;
    const Axis within_block = axis(channels.length, plain_.C, 1, storage_.stride.c);
    if (box.padding || channels.length > 1) plan.axes[plan.rank++] = within_block;
    plan.add(axis(channels.blocks, plain_.C, layout_.c0, storage_.stride.C));
    plan.add(axis(rows.length, plain_.N, 1, storage_.stride.n));
    plan.add(axis(rows.blocks, plain_.N, storage_.extent.n, storage_.stride.N));
    plan.add(axis(part.matrices, plain_.N, layout_.sharing * rows_, storage_.stride.G));
    for (char letter : std::string_view(folded_ ? "" : "WHD")) {
      plan.add(axis(plain_[letter].extent, plain_[letter], 1, storage_.stride[letter]));
    }
    finish(box);
  }

  const Layout& layout_;
  const ByLetter<Axis>& plain_;
  const Storage storage_;
  const std::function<void(Box&)>& visit_;
  const int64_t rows_;  // of one group
  const bool folded_, sparse_;
};

}  // namespace

void Box::order_axes() {
  plan.simplify(kOut, padding ? 1 : 0);
  const auto step = [](const Axis& axis) { return static_cast<uint64_t>(axis.stride[kA] - 1); };  // 0 comes last
  const int innermost = std::ranges::min_element(plan.axes, plan.axes + plan.rank, {}, step) - plan.axes;
  if (innermost > 1) plan.move(innermost, 1);
  plan.pad_to(3);
}

void for_each_box(const Layout& layout, const std::function<void(Box&)>& visit) { Lowering(layout, visit).run(); }

int64_t storage_offset(const Layout& layout, const ByLetter<int64_t>& index, std::span<const int64_t> leading) {
  const Storage storage(layout);
  const int64_t rows = layout.plain.N.extent / layout.groups;
  const int64_t group = index.N / rows;
  const int64_t first_channel = layout.format.packing == Packing::Folded
                                    ? (index.H * layout.plain.W.extent + index.W) * kFoldedChannels
                                    : group % layout.sharing * layout.plain.C.extent;
  int64_t offset = group / layout.sharing * storage.stride.G +
                   storage.row_offset(group % layout.sharing * rows + index.N % rows) +
                   storage.channel_offset(first_channel + index.C);
  for (char letter : std::string_view("DHW")) offset += index[letter] * storage.stride[letter];
  for (size_t d = 0; d < leading.size(); ++d) offset += leading[d] * layout.storage_strides[d];
  return offset;
}

}  // namespace torchext
