#pragma once

// Shared code is always inlined, so that no copy built for a wide ISA can be linked into a narrower one.
#ifdef __CUDACC__
#define TX_INLINE __host__ __device__ __forceinline__
#define TX_UNROLL
#else
#define TX_INLINE inline __attribute__((always_inline))
#define TX_UNROLL _Pragma("GCC unroll 64")
#endif

#define TX_LAMBDA __attribute__((always_inline))
#define TX_RARELY(condition) __builtin_expect(!!(condition), 0)

namespace torchext {

template <class Int>
TX_INLINE constexpr Int ceil_div(Int a, Int b) {
  return (a + b - 1) / b;
}

template <class T>
TX_INLINE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

}  // namespace torchext
