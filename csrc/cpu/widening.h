#pragma once

#include "core/map_job.h"

namespace torchext::cpu {

// Where the two innermost axes are short, and only small operands keep them from merging, tiles would be tiny. This
// runs such a job with those operands spread over both axes, and says whether it did.
bool map_widened(MapJob& job);

}  // namespace torchext::cpu
