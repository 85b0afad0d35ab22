#pragma once

#include "runtime/storage/log_file.hpp"

// The log of formats 2 to 5, which is only ever read.

namespace shoal {

/// Its rows by version; any row 0 is the server's identity. It changes no file.
[[nodiscard]] LogRows read_sqlite_log(const std::filesystem::path& directory);

/// Takes row 0 out.
[[nodiscard]] std::string take_identity(LogRows& rows, const std::filesystem::path& directory);

[[nodiscard]] bool is_sqlite_log_file(const std::filesystem::path& path);

}  // namespace shoal
