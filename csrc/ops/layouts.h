#pragma once

// Checks a plain shape against a layout. See Note [Layouts].

#include "core/boxes.h"
#include "ops/tensors.h"

namespace torchext::ops {

// By name or alias, in any letter case.
const Format& find_format(Name function, Name name);

// A plain tensor, and its image in another format, which may be plain too.
class Mapping {
 public:
  Mapping(Name function, c10::SymIntArrayRef shape, const Format& origin, const Format& format, int64_t c0,
          int64_t groups, int64_t batch_axes);

  // One letter for each of the plain tensor's last axes. Any axes before them are a batch, or a matrix's leading ones.
  static Name letters_of(Name function, c10::SymIntArrayRef shape, const Format& origin, const Format& format,
                         int64_t batch_axes);

  const Dims<SymInt>& storage_shape() const { return storage_shape_; }
  Name letters() const { return letters_; }
  int64_t sharing() const { return sharing_; }
  const ByLetter<SymInt>& extents() const { return extents_; }

  // `axes` has the plain tensor's extents and strides.
  Layout layout(bool packs, std::span<const Axis> axes, std::span<const int64_t> storage_strides) const;

  int64_t offset(c10::IntArrayRef index) const;

 private:
  void check_options() const;

  Name function_;
  Dims<SymInt> shape_;
  const Format& format_;
  int64_t c0_, groups_, sharing_ = 1;
  Name letters_;
  size_t leading_;
  ByLetter<SymInt> plain_ = ByLetter<SymInt>::all(1), extents_;
  Dims<SymInt> storage_shape_;
};

}  // namespace torchext::ops
