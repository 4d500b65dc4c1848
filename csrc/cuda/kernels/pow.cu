#include "core/functors/pow.h"
#include "cuda/map_kernels.h"

namespace torchext::cuda {

Launcher find_pow(const MapJob& job) { return find_launcher<PowFunctors>(job); }

}  // namespace torchext::cuda
