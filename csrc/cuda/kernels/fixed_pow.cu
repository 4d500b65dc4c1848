#include "core/functors/fixed_pow.h"
#include "cuda/map_kernels.h"

namespace torchext::cuda {

Launcher find_fixed_pow(const MapJob& job) { return find_launcher<FixedPowFunctors>(job); }

}  // namespace torchext::cuda
