#include "core/functors/selection.h"
#include "cuda/map_kernels.h"

namespace torchext::cuda {

Launcher find_selection(const MapJob& job) { return find_launcher<SelectionFunctors>(job); }

}  // namespace torchext::cuda
