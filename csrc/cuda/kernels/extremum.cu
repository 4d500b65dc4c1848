#include "core/functors/extremum.h"
#include "cuda/map_kernels.h"

namespace torchext::cuda {

Launcher find_extremum(const MapJob& job) { return find_launcher<ExtremumFunctors>(job); }

}  // namespace torchext::cuda
