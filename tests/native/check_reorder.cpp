#include <algorithm>
#include <set>

#include "cpu/drivers.h"
#include "cuda/drivers.h"
#include "cuda/transpose_tile.h"
#include "cuda/walk.h"
#include "harness.h"

namespace torchext::testing {

void check_reorder() {
  const Shape shape = random_shape(5, one_of({300, 5'000, 200'000}));
  ReorderJob job;
  job.casts = below(3) == 0;
  job.cast =
      job.casts ? one_of({FunctorId::Identity, FunctorId::Quantize, FunctorId::Dequantize}) : FunctorId::Identity;
  const Dtype real = one_of({Dtype::F16, Dtype::BF16, Dtype::F32, Dtype::F64}), code = one_of({Dtype::U8, Dtype::I8});
  const Dtype from = job.cast == FunctorId::Quantize     ? real
                     : job.cast == FunctorId::Dequantize ? code
                                                         : one_of({real, code, Dtype::I64});
  const Dtype to = !job.casts                        ? from
                   : job.cast == FunctorId::Quantize ? code
                                                     : one_of({Dtype::F16, Dtype::BF16, Dtype::F32});
  job.settings.lowest_code = code == Dtype::I8 ? -128 : 0;
  job.source_size = size_of(from), job.target_size = size_of(to);

  Box box;
  box.zeros = below(10) == 0;
  box.padding = shape[0] <= 40 && !box.zeros && below(3) == 0 ? 1 + below(30) : 0;
  Shape padded = shape, turned = shape;
  padded[0] += box.padding;
  // The source's axes lie in another order.
  const int turn = below(shape.size());
  std::ranges::rotate(turned, turned.begin() + turn);
  Array source(turned, from), target(padded, to, below(4)), scales(narrowed(shape), Dtype::F32),
      zero_points(Shape(shape.size(), 1), Dtype::F32);
  std::ranges::rotate(source.strides, source.strides.end() - turn);
  source.fill(100, true);
  scales.fill(2, false);
  *reinterpret_cast<float*>(zero_points.data()) = below(100);

  const bool scaled = job.cast != FunctorId::Identity && !box.zeros;
  const Array* const used[kSlots] = {box.zeros ? nullptr : &source, scaled ? &scales : nullptr,
                                     scaled ? &zero_points : nullptr, &target, nullptr};
  box.plan = plan_for(shape, used);
  if (box.padding && shape[0] == 1) {
    box.plan.axes[box.plan.rank++] = {1, {0, 0, 0, target.strides[0], 0}};
    box.plan.move(box.plan.rank - 1, 0);
  }
  for (int slot = 0; slot < kSlots; ++slot) job.operands[slot] = used[slot] ? used[slot]->operand() : Operand{};
  job.operands[kC].number = scaled && below(2);

  Box same = box;
  const Array twin = target.twin();
  cpu::reorder(job, box);
  job.operands[kOut].data = twin.data();
  cuda::reorder(job, same);
  expect_same(target, twin);
}

void check_index_arithmetic() {
  for (int i = 0; i < 1000; ++i) {
    const uint64_t divisor = 1 + (engine() >> (2 + below(62))), n = engine() >> (1 + below(63));
    expect(cuda::Divider(divisor).quotient(n) == n / divisor, "a quotient by " + std::to_string(divisor));
  }

  cuda::Walk walk;
  const int64_t inner = 1 + below(1 << 20), outer = 1 + below(1 << 20), pitch = below(1 << 30),
                position = below(inner * outer);
  walk.add({inner, {4}});
  walk.add({outer, {pitch}});
  expect(walk.locate(position).offset[kA] == position % inner * 4 + position / inner * pitch, "a 64-bit offset");

  const cuda::TransposeTile tile(2 << below(11), 2 << below(11));
  std::set<int> words;
  for (int warp = 0; warp + 32 <= tile.columns() * tile.rows(); warp += 32) {
    std::set<int> read_banks, write_banks;
    for (int i = warp; i < warp + 32; ++i) {
      const int word = tile.word(tile.to_read(i).column, tile.to_read(i).row);
      expect(word < tile.kElements && words.insert(word).second, "two cells share a word");
      read_banks.insert(word % 32);
      write_banks.insert(tile.word(tile.to_write(i).column, tile.to_write(i).row) % 32);
    }
    expect(read_banks.size() == 32 && write_banks.size() == 32, "a bank conflict");
  }
}

}  // namespace torchext::testing
