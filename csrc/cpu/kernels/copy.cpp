// Strided copies: whole rows, broadcasts and transposes. They move bits, and know only an element's size.

#include "cpu/kernels/install.h"
#include "cpu/simd/memory.h"
#include "cpu/simd/transpose.h"

namespace torchext::cpu::TX_ISA {
namespace {

#ifdef __clang__
// clang takes this hint as an order to vectorise, and warns where the strides do not allow it.
#pragma clang diagnostic ignored "-Wpass-failed"
#define TX_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define TX_INDEPENDENT _Pragma("GCC ivdep")
#endif

template <int kSize>
using Bits = std::conditional_t<kSize == 16, Bits16, typename IntegerOfSize<kSize>::Unsigned>;

// From this length memset writes lines without reading them first.
constexpr int64_t kMemsetBytes = 32 << 10;

template <class Visit>
TX_INLINE void each_plane(const Copy& copy, Visit visit) {
  const char* from = copy.from;
  char* to = copy.to;
  for (int64_t i = 0; i < copy.extent[2]; ++i, from += copy.from_stride[2], to += copy.to_stride[2]) visit(from, to);
}

template <class Visit>
TX_INLINE void each_row(const Copy& copy, Visit visit) {
  each_plane(copy, [&](const char* from, char* to) TX_LAMBDA {
    for (int64_t i = 0; i < copy.extent[1]; ++i, from += copy.from_stride[1], to += copy.to_stride[1]) visit(from, to);
  });
}

// Writes each row as moves of kMove bytes, the last of which may overlap the one before. With kRepeat, a row is one
// element of that size over and over.
template <int kRepeat, int kMove = kVectorBytes>
void write_rows(const Copy& given, int64_t bytes) {
  if constexpr (kMove > (kRepeat ? kRepeat : 1)) {
    if (bytes < kMove) return write_rows<kRepeat, kMove / 2>(given, bytes);
  }
  const Copy copy = given;
  const auto write_each = [&](auto write) TX_LAMBDA {
    each_row(copy, [&](const char* from, char* to) TX_LAMBDA {
      if constexpr (kRepeat) {
        using V = Raw<kRepeat, kMove / kRepeat>;
        const V repeated = splat<V>(Whole::load<Element<V>>(from));
        write([&](int64_t at) TX_LAMBDA { Whole::store(to + at, repeated); });
      } else {
        write([&](int64_t at) TX_LAMBDA { Whole::store(to + at, Whole::load<Raw<1, kMove>>(from + at)); });
      }
    });
  };
  const int64_t last = bytes - kMove;
  if (last == 0) return write_each([](auto move) TX_LAMBDA { move(0); });
  write_each([&](auto move) TX_LAMBDA {
    move(0);
    if constexpr (kMove == kVectorBytes) {
      for (int64_t at = kMove; at < last; at += kMove) move(at);
    }
    move(last);
  });
}

// Lays one short row end to end, doubling what is there each time.
void repeat_row(const Copy& copy, int64_t bytes) {
  each_plane(copy, [&](const char* from, char* to) TX_LAMBDA {
    const int64_t all = bytes * copy.extent[1];
    __builtin_memcpy(to, from, bytes);
    for (int64_t done = bytes; done < all; done *= 2) __builtin_memcpy(to + done, to, lesser(done, all - done));
  });
}

// Without this, the compiler keeps a variable for each of a square's rows, and spills them all.
template <class Byte>
TX_INLINE void next_row(Byte*& row, int64_t pitch) {
  row += pitch;
  asm("" : "+r"(row));
}

// Reads `present` rows and writes `columns`, each through its access.
template <int kSize, int K, class Read, class Write>
TX_INLINE void transpose_square(const char* from, int64_t from_pitch, int present, Read read, char* to,
                                int64_t to_pitch, int columns, Write write) {
  Raw<kSize, K> v[K];
  TX_UNROLL for (int k = 0; k < K; ++k, next_row(from, from_pitch)) v[k] =
      k < present ? read.template load<Raw<kSize, K>>(from) : Raw<kSize, K>{};
  interleave(v);
  TX_UNROLL for (int k = 0; k < K; ++k, next_row(to, to_pitch)) {
    if (k < columns) write.store(to, v[k]);
  }
}

template <int kSize, int K>
__attribute__((noinline)) void transpose_ragged(const char* from, int64_t from_pitch, int present, char* to,
                                                int64_t to_pitch, int columns, int width) {
  transpose_square<kSize, K>(from, from_pitch, present, Part{columns}, to, to_pitch, columns, Part{width});
}

// Any transpose, in squares of K by K.
template <int kSize, int K>
void transpose_squares(const Copy copy) {
  const int64_t length = copy.extent[0] + copy.padding, from_pitch = copy.from_stride[0], to_pitch = copy.to_stride[1];
  // A ragged square reads whole vectors if they end before the copy's last element does. Where the destination's rows
  // lie end to end, it also writes whole vectors, whose surplus the next row overwrites.
  const char* source_end = copy.from + kSize;
  for (int d = 0; d < 3; ++d) source_end += (copy.extent[d] - 1) * copy.from_stride[d];
  const bool end_to_end = length < K && to_pitch == length * kSize;
  const bool planes_follow = end_to_end && copy.to_stride[2] == copy.extent[1] * to_pitch;
  each_plane(copy, [&](const char* plane, char* target) TX_LAMBDA {
    const char* surplus_end =
        planes_follow ? copy.to + copy.extent[2] * copy.to_stride[2] : target + end_to_end * copy.extent[1] * to_pitch;
    for (int64_t column = 0; column < copy.extent[1]; column += K) {
      const int columns = lesser<int64_t>(K, copy.extent[1] - column);
      for (int64_t row = 0; row < length; row += K) {
        const char* from = plane + row * from_pitch + column * kSize;
        char* to = target + column * to_pitch + row * kSize;
        const int present = row < copy.extent[0] ? lesser<int64_t>(K, copy.extent[0] - row) : 0,
                  width = lesser<int64_t>(K, length - row);
        if (present == K && columns == K) {
          transpose_square<kSize, K>(from, from_pitch, K, Whole{}, to, to_pitch, K, Whole{});
        } else if (from + (present - 1) * from_pitch + K * kSize <= source_end &&
                   (width == K || to + (columns - 1) * to_pitch + K * kSize <= surplus_end)) {
          transpose_square<kSize, K>(from, from_pitch, present, Whole{}, to, to_pitch, columns, Whole{});
        } else {
          transpose_ragged<kSize, K>(from, from_pitch, present, to, to_pitch, columns, width);
        }
      }
    }
  });
}

// For destination rows of K elements, end to end.
template <int kSize, int K>
void interleave_rows(const Copy copy) {
  using V = Raw<kSize>;
  constexpr int kCount = Lanes<V>::kCount;
  const int64_t present = copy.extent[0];
  each_plane(copy, [&](const char* plane, char* to) TX_LAMBDA {
    for_each_vector<kCount>(copy.extent[1], [&](int64_t column, auto access) TX_LAMBDA {
      const char* from = plane + column * kSize;
      V v[K];
      TX_UNROLL for (int k = 0; k < K; ++k, next_row(from, copy.from_stride[0])) v[k] =
          k < present ? access.template load<V>(from) : V{};
      interleave(v);
      TX_UNROLL for (int k = 0; k < K; ++k, to += sizeof(V)) access.spread(K, k, kCount).store(to, v[k]);
    });
  });
}

// The inverse, for source rows that are K elements apart.
template <int kSize, int K>
void deinterleave_rows(const Copy copy) {
  using V = Raw<kSize>;
  constexpr int kCount = Lanes<V>::kCount;
  const int64_t width = copy.extent[1];
  each_plane(copy, [&](const char* from, char* plane) TX_LAMBDA {
    const auto step = [&](int64_t row, auto load, auto access) TX_LAMBDA {
      V v[K];
      TX_UNROLL for (int k = 0; k < K; ++k, from += sizeof(V)) v[k] = load(k).template load<V>(from);
      deinterleave(v);
      char* to = plane + row * kSize;
      TX_UNROLL for (int k = 0; k < K; ++k, next_row(to, copy.to_stride[1])) {
        if (k < width) access.store(to, v[k]);
      }
    };
    // What lies between rows may be read, but not what follows the last.
    int64_t row = 0;
    for (; row + kCount + (width < K) <= copy.extent[0]; row += kCount)
      step(row, [](int) TX_LAMBDA { return Whole{}; }, Whole{});
    if (const int rows = copy.extent[0] - row) {
      const Part elements = {static_cast<int>((rows - 1) * K + width)};
      step(row, [&](int k) TX_LAMBDA { return elements.spread(1, k, kCount); }, Part{rows});
    }
  });
}

// Compilers vectorise these two themselves.
template <int kSize, bool kInterleaves>
void transpose_triples(const Copy copy) {
  using T = Bits<kSize>;
  const int64_t pitch = (kInterleaves ? copy.from_stride[0] : copy.to_stride[1]) / kSize,
                count = copy.extent[kInterleaves];
  each_plane(copy, [&](const char* source, char* target) TX_LAMBDA {
    const T* from = reinterpret_cast<const T*>(source);
    T* to = reinterpret_cast<T*>(target);
    TX_INDEPENDENT for (int64_t i = 0; i < count; ++i) {
      TX_UNROLL for (int k = 0; k < 3; ++k) to[kInterleaves ? 3 * i + k : k * pitch + i] =
          from[kInterleaves ? k * pitch + i : 3 * i + k];
    }
  });
}

// Uses the fewest registers that hold the shorter side.
template <int kSize, int K = 2>
void transpose(const Copy& copy) {
  constexpr int kCount = Lanes<Raw<kSize>>::kCount;
  const int64_t length = copy.extent[0] + copy.padding, width = copy.extent[1];
  const int64_t from_pitch = copy.from_stride[0], to_pitch = copy.to_stride[1];
  if constexpr (K == 2) {
    if (length == 3 && to_pitch == 3 * kSize && !copy.padding) return transpose_triples<kSize, true>(copy);
    if (width == 3 && from_pitch == 3 * kSize && !copy.padding) return transpose_triples<kSize, false>(copy);
  }
  if constexpr (K < kCount) {
    if (length == K && to_pitch == K * kSize && width > K) return interleave_rows<kSize, K>(copy);
    if (width <= K && from_pitch == K * kSize && !copy.padding && length > K) return deinterleave_rows<kSize, K>(copy);
  }
  if constexpr (K == lesser(kCount, 32)) {
    transpose_squares<kSize, K>(copy);
  } else {
    if constexpr (K * kSize >= 16) {
      if (lesser(length, width) <= K) return transpose_squares<kSize, K>(copy);
    }
    transpose<kSize, 2 * K>(copy);
  }
}

template <int kSize>
void copy_elements(const Copy copy) {
  using T = Bits<kSize>;
  each_row(copy, [&](const char* from, char* to) TX_LAMBDA {
    const auto run = [&](int64_t from_step, int64_t to_step) TX_LAMBDA {
      TX_INDEPENDENT for (int64_t i = 0; i < copy.extent[0]; ++i) {
        *reinterpret_cast<T*>(to + i * to_step) = *reinterpret_cast<const T*>(from + i * from_step);
      }
    };
    // Steps that the compiler knows are vectorised.
    if (copy.to_stride[0] == kSize && copy.from_stride[0] == 2 * kSize) {
      run(2 * kSize, kSize);
    } else {
      run(copy.from_stride[0], copy.to_stride[0]);
    }
    for (int64_t i = 0; i < copy.padding; ++i) Whole::store(to + (copy.extent[0] + i) * copy.to_stride[0], T{});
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
        const int64_t bytes = copy.extent[0] * kSize;
        if (copy.padding) {
          const char zero = 0;
          Copy zeros = copy;
          zeros.from = &zero, zeros.from_stride[1] = zeros.from_stride[2] = 0;
          write_rows<1>(zeros, bytes + copy.padding * kSize);
        }
        if (repeats && bytes >= kMemsetBytes && !copy.from_stride[1] && !copy.from_stride[2] &&
            !Whole::load<Bits<kSize>>(copy.from)) {
          return each_row(copy, [&](const char*, char* to) TX_LAMBDA { __builtin_memset(to, 0, bytes); });
        }
        if (!copy.from_stride[1] && !repeats && copy.to_stride[1] == bytes && bytes < kVectorBytes && !copy.padding)
          return repeat_row(copy, bytes);
        return repeats ? write_rows<kSize>(copy, bytes) : write_rows<0>(copy, bytes);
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
