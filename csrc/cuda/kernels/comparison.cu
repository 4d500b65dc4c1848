#include "core/functors/comparison.h"
#include "cuda/map_kernels.h"

namespace torchext::cuda {

Launcher find_comparison(const MapJob& job) { return find_launcher<ComparisonFunctors>(job); }

}  // namespace torchext::cuda
