#pragma once

// Note [Layouts]
// A blocked layout is a row of `kFormats`, and its storage is spelled as axes separated by commas. An axis merges the
// letters that it holds, outermost first:
//   B  the leading axes of a matrix, left as they are       G  groups of a filter, E at a time
//   N n  rows: blocks, and the place within a block         C c  channels: the same, in blocks of C0
//   D H W  as in the plain tensor
// A letter that stands twice makes a diagonal. Shapes, offsets and boxes to copy all follow from that spelling.

#include <array>
#include <cstdint>
#include <numeric>
#include <string_view>

#include "core/portable.h"

namespace torchext {

enum class Packing : uint8_t {
  Plain,
  Image,
  Matrix,   // N and C are the last two axes
  Grouped,  // E groups share one block-diagonal matrix
  Folded,   // each pixel's channels, padded to 4, are laid end to end as one long channel axis
};

constexpr int64_t kC0Rows = 0;  // a row block as long as the channel block
constexpr int64_t kFoldedChannels = 4;

struct Format {
  std::string_view name, alias;
  int id;  // in Ascend's ACL
  Packing packing;
  int rank;  // of the plain tensor; 0 for any
  std::string_view axes;
  int64_t row_block = 1;
  int64_t fixed_c0 = 0;
  std::array<std::string_view, 3> low_rank_axes = {};  // of a plain tensor of rank 1, 2 and 3

  constexpr bool plain() const { return packing == Packing::Plain; }
};

inline constexpr Format kFormats[] = {
    {"NCHW", "", 0, Packing::Plain, 4, "NCHW", 1, 0, {"C", "CH", "CHW"}},
    {"NHWC", "", 1, Packing::Plain, 4, "NHWC", 1, 0, {"C", "HW", "HWC"}},
    {"ND", "", 2, Packing::Plain, 0, ""},
    {"CHWN", "", 14, Packing::Plain, 4, "CHWN", 1, 0, {"C", "WN", "HWN"}},
    {"HWCN", "", 16, Packing::Plain, 4, "HWCN", 1, 0, {"C", "CN", "WCN"}},
    {"NDHWC", "", 27, Packing::Plain, 5, "NDHWC"},
    {"NCDHW", "", 30, Packing::Plain, 5, "NCDHW"},
    {"DHWCN", "", 31, Packing::Plain, 5, "DHWCN"},
    {"NC1HWC0", "5HD", 3, Packing::Image, 4, "N,C,H,W,c"},
    {"NC1HWC0_C04", "", 12, Packing::Image, 4, "N,C,H,W,c", 1, 4},
    {"NDC1HWC0", "6HD", 32, Packing::Image, 5, "N,D,C,H,W,c"},
    {"FRACTAL_Z", "FZ", 4, Packing::Grouped, 4, "GCHW,N,n,c", 16},
    {"FRACTAL_Z_3D", "", 33, Packing::Grouped, 5, "GDCHW,N,n,c", 16},
    {"FRACTAL_Z_C04", "", 13, Packing::Folded, 4, "C,N,n,c", 16},
    {"FRACTAL_NZ", "NZ", 29, Packing::Matrix, 0, "B,C,N,n,c", 16},
    {"FRACTAL_ZZ", "ZZ", 28, Packing::Matrix, 0, "B,N,C,n,c", kC0Rows},
    {"C1HWNCoC0", "", 25, Packing::Image, 4, "C,H,W,N,c,c"},
};

constexpr int64_t default_c0(const Format& format, int64_t element_size) {
  return format.fixed_c0 ? format.fixed_c0 : element_size == 1 ? 32 : 16;
}

// One value for each letter of a spelling, but B.
template <class Value>
struct ByLetter {
  Value G, N, n, C, c, D, H, W;

  static ByLetter all(const Value& x) { return {x, x, x, x, x, x, x, x}; }

  Value& operator[](char letter) {
    switch (letter) {
      case 'G': return G;
      case 'N': return N;
      case 'n': return n;
      case 'C': return C;
      case 'c': return c;
      case 'D': return D;
      case 'H': return H;
      default: return W;
    }
  }
  const Value& operator[](char letter) const { return const_cast<ByLetter&>(*this)[letter]; }
};

// How many groups share a matrix: the fewest that fill its blocks both ways.
constexpr int64_t groups_per_matrix(int64_t rows_per_group, int64_t channels, int64_t c0, int64_t groups) {
  return lesser(std::lcm(c0 / std::gcd(channels, c0), 16 / std::gcd(rows_per_group, int64_t{16})), groups);
}

// The storage's extents from the plain ones. Int may be symbolic.
template <class Int>
ByLetter<Int> blocked_extents(const Format& format, const ByLetter<Int>& plain, int64_t c0, int64_t groups,
                              int64_t sharing) {
  const int64_t row_block = format.row_block == kC0Rows ? c0 : format.row_block;
  const Int rows = groups == 1 ? plain.N : plain.N / groups * sharing;
  const Int channels = format.packing == Packing::Folded ? plain.H * plain.W * kFoldedChannels : plain.C * sharing;
  ByLetter<Int> extents = plain;
  extents.G = ceil_div(groups, sharing);
  extents.N = row_block == 1 ? rows : ceil_div<Int>(rows, row_block);
  extents.n = row_block;
  extents.C = ceil_div<Int>(channels, c0);
  extents.c = c0;
  return extents;
}

}  // namespace torchext
