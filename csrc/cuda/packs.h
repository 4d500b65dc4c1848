#pragma once

// A thread works on a pack of neighbours along axis 0, which it loads and stores whole wherever they are aligned.

#include "cuda/elements.h"
#include "cuda/walk.h"

namespace torchext::cuda {

constexpr int kPack = 4;

template <class T>
struct Pack {
  T at[kPack];
};

// The bytes of a pack, end to end.
struct RawPack {
  Bytes16 first = {}, second = {};

  template <int kSize>
  TX_INLINE uint64_t get(int i) const {
    const int position = i * kSize;
    const Bytes16& half = position < 16 ? first : second;
    return (position % 16 < 8 ? half.low : half.high) >> position % 8 * 8;
  }

  TX_INLINE uint64_t get(int i, int size) const {
    return size == 8 ? get<8>(i) : size == 4 ? get<4>(i) : first.low >> i * size * 8;
  }

  TX_INLINE void put(int i, int size, uint64_t element) {
    if (size == 8 && i >= 2) {
      insert_bits(second, i * 8 - 16, element);
    } else {
      insert_bits(first, i * size, element);
    }
  }
};

// One operand of a map.
class Port {
 public:
  Port() = default;
  Port(const Operand& operand, const Plan& plan, int slot)
      : operand_(operand),
        step_(plan.axes[0].stride[slot]),
        size_(size_of(operand.dtype)),
        inverse_scale_(1 / operand.scale),
        immediate_(slot < kInputs && (operand.number || !operand.data)),
        whole_(step_ == size_ && is_aligned(operand.data, plan, slot, 1, lesser(kPack * size_, 16))) {
    if (immediate_ && operand.data) memcpy(&number_, operand.data, size_);
  }

  TX_INLINE const Operand& operand() const { return operand_; }
  TX_INLINE int64_t step() const { return step_; }

  // Fetching is kept apart from decoding, so that the loads of all operands are in flight together.
  TX_INLINE RawPack fetch(int64_t offset, int count) const {
    RawPack raw;
    const char* at = operand_.data + offset;
    if (immediate_) {
      raw.first = number_;
    } else if (step_ == 0 || (whole_ && count == kPack)) {
      raw.first = read_bits(at, step_ ? kPack * size_ : size_);
      if (step_ == 8) raw.second = read_as<Bytes16>(at + 16);
    } else {
      raw = gather(at, step_, size_, count);
    }
    return raw;
  }

  template <class T>
  TX_INLINE Pack<T> unpack(const RawPack& raw) const {
    Pack<T> pack;
    if constexpr (std::is_same_v<T, float>) {
      switch (operand_.dtype) {
        case Dtype::F32: pack = decode_all<T, Dtype::F32>(raw); break;
        case Dtype::F16: pack = decode_all<T, Dtype::F16>(raw); break;
        case Dtype::BF16: pack = decode_all<T, Dtype::BF16>(raw); break;
        default: pack = decode_any<T>(raw, operand_.dtype);
      }
    } else {
      pack = operand_.dtype == dtype_of<T> && sizeof(T) <= 8 ? decode_all<T, dtype_of<T>>(raw)
                                                             : decode_any<T>(raw, operand_.dtype);
    }
    if constexpr (Real<T>) {
      if (operand_.transform != Transform::None) pack = transformed(pack, operand_);
    }
    TX_UNROLL for (int i = 1; i < kPack; ++i) pack.at[i] = step_ ? pack.at[i] : pack.at[0];
    return pack;
  }

  template <class T>
  TX_INLINE void store(int64_t offset, int count, Pack<T> pack) const {
    if constexpr (Real<T>) {
      if (operand_.transform == Transform::Affine) pack = transformed(pack, operand_);
    }
    RawPack raw;
    if constexpr (std::is_same_v<T, float>) {
      switch (operand_.dtype) {
        case Dtype::F32: raw = encode_all<Dtype::F32>(pack); break;
        case Dtype::F16: raw = encode_all<Dtype::F16>(pack); break;
        case Dtype::BF16: raw = encode_all<Dtype::BF16>(pack); break;
        case Dtype::Bool: raw = encode_all<Dtype::Bool>(pack); break;
        default:
          raw = operand_.transform == Transform::Codes
                    ? quantize_all(pack, inverse_scale_, operand_.shift, operand_.dtype)
                    : encode_any(pack, operand_.dtype);
      }
    } else {
      raw = encode_any(pack, operand_.dtype);
    }
    char* at = operand_.data + offset;
    if (!whole_ || count < kPack) return scatter(at, step_, size_, count, raw);
    write_bits(at, kPack * size_, raw.first);
    if (size_ == 8) write_as(at + 16, raw.second);
  }

 private:
  template <class T, Dtype kDtype>
  static TX_INLINE Pack<T> decode_all(const RawPack& raw) {
    Pack<T> pack;
    TX_UNROLL for (int i = 0; i < kPack; ++i) pack.at[i] = decode<T>(raw.get<size_of(kDtype)>(i), kDtype);
    return pack;
  }

  template <Dtype kDtype, class T>
  static TX_INLINE RawPack encode_all(const Pack<T>& pack) {
    RawPack raw;
    TX_UNROLL for (int i = 0; i < kPack; ++i) raw.put(i, size_of(kDtype), encode(pack.at[i], kDtype));
    return raw;
  }

  template <class T>
  static TX_OUTLINE Pack<T> decode_any(RawPack raw, Dtype dtype) {
    Pack<T> pack;
    TX_UNROLL for (int i = 0; i < kPack; ++i) pack.at[i] = decode<T>(raw.get(i, size_of(dtype)), dtype);
    if constexpr (sizeof(T) == 16) {
      if (dtype == Dtype::I128) pack.at[0] = bit_cast<T>(raw.first);
    }
    return pack;
  }

  template <class T>
  static TX_OUTLINE RawPack encode_any(Pack<T> pack, Dtype dtype) {
    RawPack raw;
    TX_UNROLL for (int i = 0; i < kPack; ++i) raw.put(i, size_of(dtype), encode(pack.at[i], dtype));
    return raw;
  }

  static TX_OUTLINE RawPack quantize_all(Pack<float> pack, float inverse_scale, float zero_point, Dtype codes) {
    RawPack raw;
    TX_UNROLL for (int i = 0; i < kPack; ++i) raw.put(i, 1, quantize(pack.at[i], inverse_scale, zero_point, codes));
    return raw;
  }

  template <class T>
  static TX_OUTLINE Pack<T> transformed(Pack<T> pack, const Operand& operand) {
    TX_UNROLL for (int i = 0; i < kPack; ++i) {
      T& x = pack.at[i];
      if (operand.transform == Transform::Affine) x = Affine<T>(operand)(x);
      if (operand.transform == Transform::Divide) x = x / static_cast<T>(operand.scale);
      if (operand.transform == Transform::Codes) x = Dequantize{}.value<T>(x, operand.scale, operand.shift);
    }
    return pack;
  }

  static TX_OUTLINE RawPack gather(const char* at, int64_t step, int size, int count) {
    RawPack raw;
    TX_UNROLL for (int i = 0; i < kPack; ++i) {
      if (i < count) raw.put(i, size, read_bits(at + i * step, size).low);
    }
    return raw;
  }

  static TX_OUTLINE void scatter(char* at, int64_t step, int size, int count, RawPack raw) {
    TX_UNROLL for (int i = 0; i < kPack; ++i) {
      if (i < count) write_bits(at + i * step, size, {raw.get(i, size), 0});
    }
  }

  Operand operand_;
  int64_t step_ = 0;
  int size_ = 4;
  float inverse_scale_ = 1;
  bool immediate_ = true, whole_ = false;
  Bytes16 number_ = {};
};

}  // namespace torchext::cuda
