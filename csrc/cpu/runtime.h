#pragma once

// All that the CPU drivers need of torch, so that they also build without it.

#include <cstdint>
#include <functional>
#include <string_view>

namespace torchext::cpu {

// "avx512", "avx2", or anything else for the baseline.
std::string_view widest_isa();

void run_on_threads(int64_t tasks, const std::function<void(int64_t, int64_t)>& work);

// Calls work(first, last) on ranges that together cover [0, tasks).
template <class Work>
void run_tasks(int64_t tasks, const Work& work) {
  tasks == 1 ? work(0, 1) : run_on_threads(tasks, std::cref(work));
}

// A task is worth a thread from about this many bytes of the cheapest work.
constexpr int64_t kTaskBytes = 64 << 10;

}  // namespace torchext::cpu
