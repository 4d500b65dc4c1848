#include "core/functors/division.h"
#include "cuda/map_kernels.h"

namespace torchext::cuda {

Launcher find_division(const MapJob& job) { return find_launcher<DivisionFunctors>(job); }

}  // namespace torchext::cuda
