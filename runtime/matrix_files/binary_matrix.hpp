#pragma once

#include "runtime/matrix_files/matrix_file.hpp"

namespace shoal {

/// Reads SystemDS's binary block or binary cell format.
NonzeroBounds read_binary(const MatrixFile& matrix, Cutter& to, const Observer& observer,
                          bool is_original);

}  // namespace shoal
