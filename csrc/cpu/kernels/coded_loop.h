#pragma once

#include "cpu/kernels.h"
#include "cpu/kernels/codecs.h"
#include "cpu/simd/memory.h"

namespace torchext::cpu::TX_ISA {
namespace {

// A forward loop whose operands are of the compute type or the codec's narrow elements, each as its stream says.
template <class F, class T, class Coder>
void coded_loop(const Tile& tile) {
  constexpr Operand kPlain;
  const Stream a = tile.streams[kA], b = tile.streams[kB], out = tile.streams[kOut];
  const Coder a_coder(a.coded ? *a.coded : kPlain), b_coder(b.coded ? *b.coded : kPlain),
      out_coder(out.coded ? *out.coded : kPlain);
  const int64_t rows = tile.rows, columns = tile.columns;
  for (int64_t row = 0; row < rows; ++row) {
    char *at_a = a.data + row * a.row, *at_b = b.data + row * b.row, *to = out.data + row * out.row;
    for_each_vector<kLanes<T>>(columns, [&](int64_t, auto access) TX_LAMBDA {
      const auto load = [&](const Stream& stream, const Coder& coder, const char* from) TX_LAMBDA {
        return stream.coded ? coder.decode(access.template load<typename Coder::Stored>(from))
                            : access.template load<Vector<T>>(from);
      };
      const auto result = F{}.value(load(a, a_coder, at_a), load(b, b_coder, at_b));
      if constexpr (F::kByteResult) {
        access.store(to, mask_bytes(result));
      } else if constexpr (requires { out_coder.encode(result); }) {
        out.coded ? access.store(to, out_coder.encode(result)) : access.store(to, result);
      } else {
        access.store(to, result);
      }
      at_a += a.step, at_b += b.step, to += out.step;
    });
  }
}

}  // namespace
}  // namespace torchext::cpu::TX_ISA
