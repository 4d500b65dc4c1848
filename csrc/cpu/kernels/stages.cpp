// Conversions and transforms of contiguous runs, on the way into and out of a tile.

#include "core/functors/quantization.h"
#include "core/transforms.h"
#include "cpu/kernels/install_loops.h"

namespace torchext::cpu::TX_ISA {
namespace {

template <class From, class To, class Convert>
TX_INLINE void each_element(const char* from, char* to, int64_t count, Convert convert) {
  for (int64_t i = 0; i < count; ++i) reinterpret_cast<To*>(to)[i] = convert(reinterpret_cast<const From*>(from)[i]);
}

template <class From, class Convert>
TX_INLINE void each_vector(const char* from, char* to, int64_t count, Convert convert) {
  for_each_vector<Lanes<From>::kCount>(count, [&](int64_t i, auto access) TX_LAMBDA {
    const auto result = convert(access.template load<From>(from + i * sizeof(Element<From>)));
    // Stages take turns, so without this memory would be idle while the others run.
    __builtin_prefetch(from + (i + count) * sizeof(Element<From>));
    __builtin_prefetch(to + (i + count) * sizeof(result[0]), 1);
    access.store(to + i * sizeof(result[0]), result);
  });
}

template <class From, class To>
void convert(const char* from, char* to, int64_t count, const Operand&) {
  each_element<From, To>(from, to, count, [](From x) TX_LAMBDA { return cast<To>(x); });
}

// A bool is a byte, and any byte but 0 is true.
template <class From, class To>
void convert_truth(const char* from, char* to, int64_t count, const Operand&) {
  each_element<From, To>(from, to, count, [](From x) TX_LAMBDA { return static_cast<To>(x != 0); });
}

template <class Coder>
void decode(const char* from, char* to, int64_t count, const Operand& operand) {
  const Coder coder(operand);
  each_vector<typename Coder::Stored>(from, to, count, [&](auto x) TX_LAMBDA { return coder.decode(x); });
}

template <class Coder>
void encode(const char* from, char* to, int64_t count, const Operand& operand) {
  const Coder coder(operand);
  each_vector<Floatv>(from, to, count, [&](Floatv x) TX_LAMBDA { return coder.encode(x); });
}

template <class T>
void affine_stage(const char* from, char* to, int64_t count, const Operand& operand) {
  const Affine<Vector<T>> affine(operand);
  each_vector<Vector<T>>(from, to, count, affine);
}

template <class T>
void divide_stage(const char* from, char* to, int64_t count, const Operand& operand) {
  const T divisor = operand.scale;
  each_vector<Vector<T>>(from, to, count, [&](Vector<T> x) TX_LAMBDA { return x / divisor; });
}

template <class Term, class Total>
void accumulate(const char* from, char* to, int64_t count, const Operand&) {
  for (int64_t i = 0; i < count; ++i) reinterpret_cast<Total*>(to)[i] += reinterpret_cast<const Term*>(from)[i];
}

void round_to_odd_stage(const char* from, char* to, int64_t count, const Operand&) {
  each_element<double, float>(from, to, count, [](double x) TX_LAMBDA { return round_to_odd(x); });
}

}  // namespace

void install_stages(Kernels& table) {
  Numbers::each([&]<class From>() {
    table.converter(Dtype::Bool, dtype_of<From>) = convert_truth<uint8_t, From>;
    table.converter(dtype_of<From>, Dtype::Bool) = convert_truth<From, uint8_t>;
    Numbers::each([&]<class To>() {
      // Between integers only the destination's width matters.
      using Written = std::conditional_t<Real<From> || Real<To>, To, Signed<To>>;
      table.converter(dtype_of<From>, dtype_of<To>) = convert<From, Written>;
    });
  });
  table.converter(Dtype::F16, Dtype::F32) = decode<HalfCodec<Float16>>;
  table.converter(Dtype::F32, Dtype::F16) = encode<HalfCodec<Float16>>;
  table.converter(Dtype::BF16, Dtype::F32) = decode<HalfCodec<BFloat16>>;
  table.converter(Dtype::F32, Dtype::BF16) = encode<HalfCodec<BFloat16>>;
  Floats::each([&]<class T>() {
    table.affine[sizeof(T) == 8] = affine_stage<T>;
    table.divide[sizeof(T) == 8] = divide_stage<T>;
  });
  table.dequantize = decode<ByteCodec>;
  table.quantize = encode<ByteCodec>;
  table.accumulate[static_cast<int>(Dtype::F32)] = accumulate<float, double>;
  table.accumulate[static_cast<int>(Dtype::F64)] = accumulate<double, double>;
  table.accumulate[static_cast<int>(Dtype::I64)] = accumulate<uint64_t, uint64_t>;
  table.round_to_odd = round_to_odd_stage;
  install_functors<QuantizationFunctors>(table);
}

}  // namespace torchext::cpu::TX_ISA
