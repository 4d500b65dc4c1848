// Strided copies: whole rows, broadcasts and transposes. They move bits, and know only an element's size.

#include "cpu/kernels/install.h"
#include "cpu/simd/memory.h"
#include "cpu/simd/transpose.h"

namespace torchext::cpu::TX_ISA {
namespace {

struct Rows {
  const char* from;
  int64_t from_pitch;
  char* to;
  int64_t to_pitch, count, bytes;
};

// Writes each row as moves of kMove bytes, the last of which may overlap the one before. With kRepeat, a row is one
// element of that size over and over.
template <int kRepeat, int kMove = kVectorBytes>
void write_rows(const Rows rows) {
  if constexpr (kMove > (kRepeat ? kRepeat : 1)) {
    if (rows.bytes < kMove) return write_rows<kRepeat, kMove / 2>(rows);
  }
  const auto each_row = [&](auto write) TX_LAMBDA {
    const char* from = rows.from;
    char* to = rows.to;
    for (int64_t row = 0; row < rows.count; ++row, from += rows.from_pitch, to += rows.to_pitch) {
      if constexpr (kRepeat) {
        using T = Element<Raw<kRepeat>>;
        const auto repeated = splat<Vector<T, kMove / kRepeat>>(Whole::load<T>(from));
        write([&](int64_t at) TX_LAMBDA { Whole::store(to + at, repeated); });
      } else {
        write([&](int64_t at) TX_LAMBDA { Whole::store(to + at, Whole::load<Vector<uint8_t, kMove>>(from + at)); });
      }
    }
  };
  const int64_t last = rows.bytes - kMove;
  if (last == 0) return each_row([](auto move) TX_LAMBDA { move(0); });
  each_row([&](auto move) TX_LAMBDA {
    move(0);
    if constexpr (kMove == kVectorBytes) {
      for (int64_t at = kMove; at < last; at += kMove) move(at);
    }
    move(last);
  });
}

void zero_rows(char* to, int64_t pitch, int64_t count, int64_t bytes) {
  const char zero = 0;
  write_rows<1>({&zero, 0, to, pitch, count, bytes});
}

template <class Visit>
TX_INLINE void each_plane(const Copy& copy, Visit visit) {
  for (int64_t i = 0; i < copy.extent[2]; ++i)
    visit(copy.from + i * copy.from_stride[2], copy.to + i * copy.to_stride[2]);
}

// Reads K source rows a vector at a time. Suits any transpose, and is best where destination rows are short.
template <int kSize, int K>
void transpose_wide(const Copy copy) {
  using V = Raw<kSize>;
  constexpr int kCount = Lanes<V>::kCount;
  const int64_t length = copy.extent[0] + copy.padding, from_pitch = copy.from_stride[0], to_pitch = copy.to_stride[1];
  const bool dense = length == K && to_pitch == K * kSize;
  each_plane(copy, [&](const char* plane, char* target) TX_LAMBDA {
    for (int64_t column = 0; column < copy.extent[1]; column += kCount) {
      const int columns = lesser<int64_t>(kCount, copy.extent[1] - column);
      for (int64_t row = 0; row < length; row += K) {
        const char* from = plane + row * from_pitch + column * kSize;
        char* to = target + column * to_pitch + row * kSize;
        const int64_t present = copy.extent[0] - row, width = lesser<int64_t>(K, length - row);
        V v[K];
        if (columns == kCount && present >= K) {
          TX_UNROLL for (int k = 0; k < K; ++k, from += from_pitch) v[k] = Whole::load<V>(from);
        } else {
          TX_UNROLL for (int k = 0; k < K; ++k, from += from_pitch) v[k] =
              k < present ? Part{columns}.load<V>(from) : V{};
        }
        interleave(v);
        if (dense && columns == kCount) {
          TX_UNROLL for (int k = 0; k < K; ++k) Whole::store(to + k * sizeof(V), v[k]);
        } else if (K == kCount && width == K) {
          TX_UNROLL for (int k = 0; k < K; ++k, to += to_pitch) {
            if (k < columns) Whole::store(to, v[k]);
          }
        } else {
          V staged[K];
          TX_UNROLL for (int k = 0; k < K; ++k) staged[k] = v[k];
          const char* bytes = reinterpret_cast<const char*>(staged);
          write_rows<0>(dense ? Rows{bytes, 0, to, 0, 1, columns * K * kSize}
                              : Rows{bytes, K * kSize, to, to_pitch, columns, width * kSize});
        }
      }
    }
  });
}

// For source rows of at most K elements: writes each destination row a vector at a time.
template <int kSize, int K>
void transpose_tall(const Copy copy) {
  using V = Raw<kSize>;
  constexpr int kCount = Lanes<V>::kCount;
  const int64_t width = copy.extent[1], from_pitch = copy.from_stride[0], to_pitch = copy.to_stride[1];
  const bool dense = width == K && from_pitch == K * kSize;
  V staged[K] = {};
  each_plane(copy, [&](const char* plane, char* target) TX_LAMBDA {
    for (int64_t row = 0; row < copy.extent[0]; row += kCount) {
      const int rows = lesser<int64_t>(kCount, copy.extent[0] - row);
      const char* from = plane + row * from_pitch;
      char* to = target + row * kSize;
      if (!dense || rows < kCount) {
        char* bytes = reinterpret_cast<char*>(staged);
        write_rows<0>(dense ? Rows{from, 0, bytes, 0, 1, rows * K * kSize}
                            : Rows{from, from_pitch, bytes, K * kSize, rows, width * kSize});
        from = bytes;
      }
      V v[K];
      TX_UNROLL for (int k = 0; k < K; ++k) v[k] = Whole::load<V>(from + k * sizeof(V));
      deinterleave(v);
      if (rows == kCount && width == K) {
        TX_UNROLL for (int k = 0; k < K; ++k, to += to_pitch) Whole::store(to, v[k]);
      } else {
        TX_UNROLL for (int k = 0; k < K; ++k, to += to_pitch) {
          if (k < width) Part{rows}.store(to, v[k]);
        }
      }
    }
  });
}

// Uses the fewest registers that hold the shorter side.
template <int kSize, int K = 2>
void transpose(const Copy& copy) {
  constexpr int kCount = Lanes<Raw<kSize>>::kCount;
  const int64_t length = copy.extent[0] + copy.padding;
  if (length <= K) return transpose_wide<kSize, K>(copy);
  if constexpr (K < kCount) {
    if (copy.extent[1] <= K && !copy.padding) return transpose_tall<kSize, K>(copy);
  }
  if constexpr (K < lesser(kCount, 32)) {
    transpose<kSize, 2 * K>(copy);
  } else {
    transpose_wide<kSize, K>(copy);
  }
}

template <int kSize>
void copy_elements(const Copy copy) {
  using T = typename IntegerOfSize<kSize>::Unsigned;
  each_plane(copy, [&](const char* from, char* to) TX_LAMBDA {
    for (int64_t row = 0; row < copy.extent[1]; ++row, from += copy.from_stride[1], to += copy.to_stride[1]) {
      const auto run = [&](int64_t from_step, int64_t to_step) TX_LAMBDA {
        for (int64_t i = 0; i < copy.extent[0]; ++i)
          Whole::store(to + i * to_step, Whole::load<T>(from + i * from_step));
      };
      // Steps that the compiler knows are vectorised.
      const bool gathers = copy.to_stride[0] == kSize;
      if (gathers && copy.from_stride[0] == 2 * kSize) {
        run(2 * kSize, kSize);
      } else {
        run(copy.from_stride[0], copy.to_stride[0]);
      }
      for (int64_t i = 0; i < copy.padding; ++i) Whole::store(to + (copy.extent[0] + i) * copy.to_stride[0], T{});
    }
  });
}

template <int kSize>
void copy_any(const Copy& copy) {
  if constexpr (kSize <= 8) {
    const bool single = copy.extent[0] == 1;
    if (!copy.padding && copy.extent[1] > 1 && copy.to_stride[1] == kSize && (single || copy.to_stride[0] != kSize)) {
      const auto &e = copy.extent, &f = copy.from_stride, &t = copy.to_stride;
      return copy_any<kSize>({copy.from, copy.to, {e[1], e[0], e[2]}, {f[1], f[0], f[2]}, {t[1], t[0], t[2]}});
    }
    if (copy.to_stride[0] == kSize) {
      const bool repeats = copy.from_stride[0] == 0;
      if (copy.from_stride[0] == kSize || repeats || single) {
        return each_plane(copy, [&](const char* from, char* to) TX_LAMBDA {
          const Rows rows = {from, copy.from_stride[1], to, copy.to_stride[1], copy.extent[1], copy.extent[0] * kSize};
          if (copy.padding) zero_rows(to, rows.to_pitch, rows.count, rows.bytes + copy.padding * kSize);
          repeats ? write_rows<kSize>(rows) : write_rows<0>(rows);
        });
      }
      if (copy.from_stride[1] == kSize && copy.extent[1] > 1) return transpose<kSize>(copy);
    }
  }
  copy_elements<kSize>(copy);
}

}  // namespace

void install_copy(Kernels& table) {
  table.copy[0] = copy_any<1>;
  table.copy[1] = copy_any<2>;
  table.copy[2] = copy_any<4>;
  table.copy[3] = copy_any<8>;
  table.copy[4] = copy_any<16>;
}

}  // namespace torchext::cpu::TX_ISA
