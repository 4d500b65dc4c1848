#pragma once

// All that the CPU drivers need of torch, so that they also build without it.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string_view>

namespace torchext::cpu {

// "avx512", "avx2", or anything else for the baseline.
std::string_view widest_isa();

int thread_count();

void run_on_threads(int64_t tasks, const std::function<void(int64_t, int64_t)>& work);

// Calls work(first, last) on ranges that together cover [0, tasks).
template <class Work>
void run_tasks(int64_t tasks, const Work& work) {
  tasks == 1 ? work(0, 1) : run_on_threads(tasks, std::cref(work));
}

// A task is worth a thread from about this many bytes of the cheapest work.
constexpr int64_t kTaskBytes = 64 << 10;

// Calls visit(first, last) on ranges of [0, count), on threads if the work is worth it.
template <class Visit>
void run_ranges(int64_t count, int64_t bytes_each, Visit visit) {
  const int64_t size = std::max<int64_t>(kTaskBytes / bytes_each, 1);
  const int64_t tasks = std::max<int64_t>(count / size, 1);
  run_tasks(tasks, [&](int64_t first, int64_t last) { visit(first * size, last == tasks ? count : last * size); });
}

// An output is written past the caches if it is larger than all of its threads' caches are likely to be.
inline bool outgrows_caches(int64_t bytes) { return bytes >= 16 << 20 && bytes >= thread_count() * (int64_t{8} << 20); }

// Other threads see such writes only after this.
inline void finish_streaming() {
#ifdef __x86_64__
  __builtin_ia32_sfence();
#endif
}

}  // namespace torchext::cpu
