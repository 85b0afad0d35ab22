#pragma once

#include "runtime/matrix/sink.hpp"
#include "runtime/matrix_files/matrix_file.hpp"

namespace shoal {

// A dense matrix as text, a line for each row. With no metadata, the layout is worked out from the
// file.

/// Sets its rows and columns: from the metadata, or else by reading it through.
void measure_csv(MatrixFile& matrix, const Observer& observer);

void read_csv(const MatrixFile& matrix, Cutter& to, const Observer& observer);

/// Reads whole numbers without rounding them to float64. `row` is int64, in any shape that fits.
void read_csv_integers(const MatrixFile& matrix, const ValueType& row, const RowSink::Take& take,
                       const Observer& observer);

}  // namespace shoal
