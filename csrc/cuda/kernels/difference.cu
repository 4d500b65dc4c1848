#include "core/functors/difference.h"
#include "cuda/map_kernels.h"

namespace torchext::cuda {

Launcher find_difference(const MapJob& job) { return find_launcher<DifferenceFunctors>(job); }

}  // namespace torchext::cuda
