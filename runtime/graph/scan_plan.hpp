#pragma once

#include <optional>
#include <vector>

#include "runtime/graph/table_scan.hpp"

namespace shoal {

/// What `shoal info` reads at most, unless it is asked for more.
inline constexpr std::uint64_t quick_scan_bytes = std::uint64_t{256} << 20;

enum class ScanDepth : std::uint8_t {
  none,
  quick,  ///< The cheapest scans that fit in quick_scan_bytes together.
  full,
};

struct ScanOptions {
  ScanDepth degrees = ScanDepth::quick;
  ScanDepth values = ScanDepth::quick;  ///< Times and NaNs.
};

/// The scans that describe a graph. Those that it cannot afford may not read. The choice depends on
/// the counts alone, so a directory and a cluster leave out the same. `totals` counts the features.
[[nodiscard]] std::vector<Scan> plan_scans(const Schema& schema, const Totals& totals,
                                           const ScanOptions& options);

}  // namespace shoal
