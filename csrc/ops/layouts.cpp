#include "ops/layouts.h"

#include <c10/util/strides.h>

namespace torchext::ops {
namespace {

constexpr int64_t kLargestC0 = int64_t{1} << 31;

bool same_name(Name a, Name b) {
  return !a.empty() && std::ranges::equal(a, b, [](unsigned char x, unsigned char y) {
    return x == y || std::toupper(x) == std::toupper(y);
  });
}

std::string known_formats() {
  std::string names;
  for (const Format& format : kFormats) names += (names.empty() ? "" : ", ") + std::string(format.name);
  return names;
}

}  // namespace

const Format& find_format(Name function, Name name) {
  for (const Format& format : kFormats) {
    if (same_name(name, format.name) || same_name(name, format.alias)) return format;
  }
  TORCH_CHECK_VALUE(false, function, ": unknown format '", name, "'; the known ones are ", known_formats());
}

Name Mapping::letters_of(Name function, c10::SymIntArrayRef shape, const Format& origin, const Format& format,
                         int64_t batch_axes) {
  const int64_t rank = std::ssize(shape) - batch_axes;
  TORCH_CHECK(batch_axes >= 0 && rank >= 0, function, ": shape ", shape, " cannot have ", batch_axes, " batch axes");
  TORCH_CHECK(origin.plain(), function, ": one of the two formats must be plain, but they are ", origin.name, " and ",
              format.name);
  if (format.packing == Packing::Matrix) {
    TORCH_CHECK(rank >= 1, function, ": ", format.name, " needs a plain tensor of rank 1 or more, but it is 0-dim");
    return rank == 1 ? "C" : "NC";
  }
  TORCH_CHECK(
      origin.rank == format.rank, function, ": cannot convert between ", origin.name, " and ", format.name,
      origin.rank && format.rank ? "; one has 4 axes and the other 5" : "; ND packs only to FRACTAL_NZ and FRACTAL_ZZ");
  if (origin.rank == 0 || rank == origin.rank) return origin.axes;
  TORCH_CHECK(origin.rank == 4 && rank < 4, function, ": the plain shape ", shape, " has rank ", rank, ", but ",
              origin.name, " needs rank ", origin.rank == 4 ? "4 or less" : "5");
  return rank ? origin.low_rank_axes[rank - 1] : "";
}

Mapping::Mapping(Name function, c10::SymIntArrayRef shape, const Format& origin, const Format& format, int64_t c0,
                 int64_t groups, int64_t batch_axes)
    : function_(function),
      shape_(shape),
      format_(format),
      c0_(c0),
      groups_(groups),
      letters_(letters_of(function, shape, origin, format, batch_axes)),
      leading_(shape.size() - letters_.size()) {
  for (const SymInt& size : shape)
    TORCH_CHECK(holds(size.sym_ge(0)), function, ": shape is ", shape, ", but no size may be negative");
  check_size(function, shape);
  for (size_t d = 0; d < letters_.size(); ++d) plain_[letters_[d]] = shape[leading_ + d];
  check_options();

  storage_shape_.assign(shape.begin(), shape.begin() + leading_);
  if (format.plain()) {
    for (char letter : &origin == &format ? letters_ : format.axes) storage_shape_.push_back(plain_[letter]);
    return;
  }
  if (groups > 1) {
    sharing_ = groups_per_matrix(plain_.N.guard_int(__FILE__, __LINE__) / groups,
                                 plain_.C.guard_int(__FILE__, __LINE__), c0, groups);
  }
  extents_ = blocked_extents(format, plain_, c0, groups, sharing_);
  bool continues = false;
  for (char letter : format.axes) {
    if (letter == ',' || letter == 'B') {
      continues = false;
    } else if (std::exchange(continues, true)) {
      storage_shape_.back() *= extents_[letter];
    } else {
      storage_shape_.push_back(extents_[letter]);
    }
  }
  check_size<SymInt>(function, storage_shape_);
}

void Mapping::check_options() const {
  TORCH_CHECK(groups_ == 1 || (groups_ > 1 && format_.packing == Packing::Grouped), function_, ": groups is ", groups_,
              ", but must be ",
              format_.packing == Packing::Grouped
                  ? "positive"
                  : c10::str("1 for ", format_.name, "; only FRACTAL_Z and FRACTAL_Z_3D have groups"));
  TORCH_CHECK(groups_ == 1 || holds((plain_.N % groups_).sym_eq(0)), function_, ": groups is ", groups_,
              ", but must divide the ", plain_.N, " output channels of the filter ", c10::SymIntArrayRef(shape_));
  if (format_.plain()) return;
  TORCH_CHECK(c0_ > 0 && c0_ <= kLargestC0, function_, ": c0 is ", c0_, ", but must be positive and at most 2^31");
  TORCH_CHECK(!format_.fixed_c0 || c0_ == format_.fixed_c0, function_, ": c0 is ", c0_, ", but must be ",
              format_.fixed_c0, " for ", format_.name);
  TORCH_CHECK(format_.packing != Packing::Folded || holds(plain_.C.sym_le(kFoldedChannels)), function_, ": ",
              format_.name, " holds at most ", kFoldedChannels, " input channels, but the filter ",
              c10::SymIntArrayRef(shape_), " has ", plain_.C);
}

Layout Mapping::layout(bool packs, std::span<const Axis> axes, std::span<const int64_t> storage_strides) const {
  Layout result = {format_,        packs, c0_, groups_, sharing_, ByLetter<Axis>::all({1, {}}), axes.first(leading_),
                   storage_strides};
  for (size_t d = 0; d < letters_.size(); ++d) result.plain[letters_[d]] = axes[leading_ + d];
  return result;
}

int64_t Mapping::offset(c10::IntArrayRef index) const {
  const auto shape = C10_AS_INTARRAYREF_SLOW(shape_);
  TORCH_CHECK_INDEX(std::ranges::equal(index, shape, [](int64_t i, int64_t size) { return 0 <= i && i < size; }),
                    function_, ": index ", index, " is out of range for shape ", shape);
  const auto strides = c10::contiguous_strides(C10_AS_INTARRAYREF_SLOW(storage_shape_));
  auto by_letter = ByLetter<int64_t>::all(0);
  for (size_t d = 0; d < letters_.size(); ++d) by_letter[letters_[d]] = index[leading_ + d];
  if (format_.plain()) {
    const Name order = strides.size() == format_.axes.size() ? format_.axes : letters_;
    int64_t offset = 0;
    for (size_t d = 0; d < strides.size(); ++d) offset += strides[d] * (d < leading_ ? index[d] : by_letter[order[d]]);
    return offset;
  }
  Dims<Axis> axes;
  for (int64_t size : shape) axes.push_back({size, {}});
  return storage_offset(layout(true, {axes.data(), axes.size()}, {strides.data(), strides.size()}), by_letter,
                        {index.data(), leading_});
}

}  // namespace torchext::ops
