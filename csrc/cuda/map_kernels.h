#pragma once

// The map and the map-and-reduce kernels. See Note [Phases].

#include "cuda/packs.h"

namespace torchext::cuda {

struct MapArguments {
  Settings settings;
  Port ports[kSlots];
  int64_t columns;  // the extent of axis 0
  bool wraps;       // results pass through the `result` dtype first
  Dtype result;
  Walk kept;

  // The rest is for sums.
  Walk summed;
  int summed_slot = -1;
  bool sums_packs;  // axis 0 is summed
  bool whole;       // the totals are int64
  int lanes;        // threads of a block that share a total
  int64_t splits;   // blocks that do
  char* partials;   // [splits, kept, pack], if there are several

  int64_t blocks;
};

using Launcher = void (*)(const MapArguments&);

template <class Face, class T>
struct Evaluator : MapArguments {
  using F = decltype(Face::functor);
  static constexpr bool kThirdInput = !std::is_same_v<Face, Forward<F>> || F::kId == FunctorId::HotAndRest;
  static constexpr bool kTwoResults = std::is_same_v<decltype(Face{}(T{}, T{}, T{})), Pair<T>> && F::kSecondGradient;

  // Runs the functor on a pack, stores the results that are not summed, and returns those that are.
  TX_INLINE Pack<T> evaluate(const int64_t (&offset)[kSlots], int count) const {
    const RawPack raw_a = ports[kA].fetch(offset[kA], count), raw_b = ports[kB].fetch(offset[kB], count);
    const RawPack raw_c = kThirdInput ? ports[kC].fetch(offset[kC], count) : RawPack{};
    const Pack<T> a = ports[kA].template unpack<T>(raw_a), b = ports[kB].template unpack<T>(raw_b);
    const Pack<T> c = kThirdInput ? ports[kC].template unpack<T>(raw_c) : a;
    Face face;
    face.functor.settings = settings;
    Pack<T> first, second = {};
    TX_UNROLL for (int i = 0; i < kPack; ++i) {
      const auto value = face(a.at[i], b.at[i], c.at[i]);
      if constexpr (std::is_same_v<decltype(value), const Pair<T>>) {
        first.at[i] = value.first, second.at[i] = value.second;
      } else {
        first.at[i] = wraps ? decode_outlined<T>(encode_outlined<T>(value, result), result) : static_cast<T>(value);
      }
    }
    if (ports[kOut].operand().data && summed_slot != kOut) ports[kOut].store(offset[kOut], count, first);
    if (kTwoResults && ports[kSecondOut].operand().data && summed_slot != kSecondOut) {
      ports[kSecondOut].store(offset[kSecondOut], count, second);
    }
    return summed_slot == kSecondOut ? second : first;
  }

  TX_INLINE int pack_size(const Place& place) const {
    return lesser<int64_t>(kPack, columns - place.first_index * kPack);
  }
};

template <class Face, class T>
struct MapKernel : Evaluator<Face, T>, SinglePhase {
  template <int>
  TX_INLINE void run(int64_t block, int thread, Shared&) const {
    const int64_t position = block * kThreads + thread;
    if (position >= this->kept.size()) return;
    const Place place = this->kept.locate(position);
    this->evaluate(place.offset, this->pack_size(place));
  }
};

// Which terms each thread adds, and in which order they meet, follows from the shape alone: there are no atomics.
template <class Face, class T>
struct SumKernel : Evaluator<Face, T> {
  static constexpr int kPhases = 3;
  static constexpr int kGatherers = 16;  // lanes that are left after the second phase

  struct Shared {
    uint64_t totals[kPack][kThreads];
  };

  template <int kPhase>
  TX_INLINE void run(int64_t block, int thread, Shared& shared) const {
    // Neighbouring threads follow axis 0.
    const int lanes = this->lanes, rows = kThreads / lanes, lane_step = this->sums_packs ? 1 : rows;
    const int lane = thread / lane_step % lanes;
    const int64_t split = block % this->splits;
    const int64_t position = block / this->splits * rows + (this->sums_packs ? thread / lanes : thread % rows);
    if (position >= this->kept.size()) return;

    const auto gather = [&](int step, int end) {
      for (int i = 0; i < (this->sums_packs ? 1 : kPack); ++i) {
        uint64_t* totals = &shared.totals[i][thread];
        for (int k = step; lane + k < end; k += step) *totals = add_totals(*totals, totals[k * lane_step], this->whole);
      }
    };
    if constexpr (kPhase == 0) {
      add_terms(this->kept.locate(position), split * lanes + lane, thread, shared);
    } else if constexpr (kPhase == 1) {
      if (lane < kGatherers) gather(kGatherers, lanes);
    } else if (lane == 0) {
      gather(1, lesser(lanes, +kGatherers));
      store(position, split, thread, shared);
    }
  }

 private:
  TX_INLINE void add_terms(const Place& base, int64_t term, int thread, Shared& shared) const {
    double real[kPack] = {};
    uint64_t whole[kPack] = {};
    for (const int64_t terms = this->summed.size(); term < terms; term += this->splits * this->lanes) {
      Place place = this->summed.locate(term);
      const int count = this->pack_size(this->sums_packs ? place : base);
      TX_UNROLL for (int slot = 0; slot < kSlots; ++slot) place.offset[slot] += base.offset[slot];
      const Pack<T> values = this->evaluate(place.offset, count);
      TX_UNROLL for (int i = 0; i < kPack; ++i) {
        const T value = i < count ? values.at[i] : T{};
        real[i] += static_cast<double>(value);
        if constexpr (!Real<T>) whole[i] += static_cast<uint64_t>(value);
      }
    }
    uint64_t totals[kPack];
    TX_UNROLL for (int i = 0; i < kPack; ++i) totals[i] = this->whole ? whole[i] : bits(real[i]);
    if (this->sums_packs) {
      TX_UNROLL for (int i = 1; i < kPack; ++i) totals[0] = add_totals(totals[0], totals[i], this->whole);
    }
    TX_UNROLL for (int i = 0; i < kPack; ++i) shared.totals[i][thread] = totals[i];
  }

  TX_INLINE void store(int64_t position, int64_t split, int thread, const Shared& shared) const {
    const Place place = this->kept.locate(position);
    const Port& port = this->ports[this->summed_slot];
    const Operand& output = port.operand();
    const int64_t offset = this->summed_slot == kOut ? place.offset[kOut] : place.offset[kSecondOut];
    const int64_t width = this->sums_packs ? 1 : kPack;
    for (int i = 0; i < (this->sums_packs ? 1 : this->pack_size(place)); ++i) {
      if (this->partials) {
        write_as(this->partials + ((split * this->kept.size() + position) * width + i) * 8, shared.totals[i][thread]);
      } else {
        store_total(output.data + offset + i * port.step(), output.dtype, shared.totals[i][thread], this->whole,
                    output.transform == Transform::Divide ? output.scale : 1);
      }
    }
  }
};

template <class Face, class T>
void launch_map(const MapArguments& arguments) {
  if (arguments.summed_slot < 0) return launch(MapKernel<Face, T>{{arguments}, {}}, arguments.blocks);
  launch(SumKernel<Face, T>{{arguments}}, arguments.blocks);
}

// Registers are 32 bits wide, so narrower integers gain nothing from kernels of their own.
using ComputeTypes = Floats::And<int32_t, int64_t, int128>;

// Null unless the job's functor is one of these.
template <class Functors>
Launcher find_launcher(const MapJob& job) {
  Launcher found = nullptr;
  Functors::each([&]<class F>() {
    if (F::kId != job.functor) return;
    F::Compute::visit(job.compute, [&]<class T>() {
      if constexpr (ComputeTypes::kHas<T>) {
        if (!job.backward) found = launch_map<Forward<F>, T>;
        if constexpr (Differentiable<F, T>) {
          if (job.backward) found = launch_map<Backward<F>, T>;
        }
      }
    });
  });
  return found;
}

// Each is in a file of its own under kernels/.
Launcher find_comparison(const MapJob&);
Launcher find_difference(const MapJob&);
Launcher find_division(const MapJob&);
Launcher find_extremum(const MapJob&);
Launcher find_fixed_pow(const MapJob&);
Launcher find_pow(const MapJob&);
Launcher find_selection(const MapJob&);

}  // namespace torchext::cuda
