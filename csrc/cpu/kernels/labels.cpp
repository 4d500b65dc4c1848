// A one-hot's inner loops. They move bits, and know only an element's size.

#include "cpu/kernels/install.h"
#include "cpu/simd/memory.h"
#include "cpu/simd/transpose.h"

namespace torchext::cpu::TX_ISA {
namespace {

template <class Label>
bool resolve(const int64_t* indices, void* to, int64_t count, LabelRule rule) {
  int64_t strayed = 0;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t label = rule.resolve_any(indices[i]);
    static_cast<Label*>(to)[i] = label;
    strayed |= label == kOffLabel;
  }
  return strayed;
}

template <int kSize>
void select_row(const Selection& given) {
  using V = Raw<kSize>;
  using T = Element<V>;
  const Selection row = given;
  const V on = splat<V>(Whole::load<T>(row.on)), off = splat<V>(Whole::load<T>(row.off));
  const bool streams = row.bypass && Streaming::suits(row.to);
  for_each_vector<Lanes<V>::kCount>(row.count, [&]<class Access>(int64_t i, Access access) TX_LAMBDA {
    const V labels = access.template load<V>(row.labels + i * kSize);
    const V values =
        select(labels == static_cast<T>(row.own_class), on, select(labels == static_cast<T>(kIgnoredLabel), V{}, off));
    char* to = row.to + i * kSize;
    std::is_same_v<Access, Whole>&& streams ? Streaming::store(to, values) : access.store(to, values);
  });
}

constexpr int kAhead = 2048;

// Moves kMove bytes for each row. The rows that follow overwrite the surplus, and the last ones are copied exactly.
template <int kMove = 8>
void gather_rows(const Gather& given) {
  const Gather rows = given;
  if constexpr (kMove < kLongestGathered) {
    if (rows.bytes > kMove) return gather_rows<2 * kMove>(given);
  }
  using V = Raw<1, lesser(kMove, lesser(kVectorBytes, 32))>;
  char* to = rows.to;
  int64_t i = 0;
  for (const int64_t whole = rows.count - (kMove - 1) / rows.bytes; i < whole; ++i, to += rows.bytes) {
    const char* from = rows.table + rows.labels[i] * rows.bytes;
    // Small stores fill the processor's queue long before they reach the next lines.
    __builtin_prefetch(to + kAhead, 1);
    TX_UNROLL for (int at = 0; at < kMove; at += sizeof(V)) Whole::store(to + at, Whole::load<V>(from + at));
  }
  for (; i < rows.count; ++i, to += rows.bytes)
    __builtin_memcpy(to, rows.table + rows.labels[i] * rows.bytes, rows.bytes);
}

}  // namespace

void install_labels(Kernels& table) {
  Types<uint8_t, uint16_t, uint32_t, uint64_t>::each([&]<class Label>() {
    table.resolve[__builtin_ctz(sizeof(Label))] = resolve<Label>;
    table.select[__builtin_ctz(sizeof(Label))] = select_row<sizeof(Label)>;
  });
  table.gather = gather_rows<>;
}

}  // namespace torchext::cpu::TX_ISA
