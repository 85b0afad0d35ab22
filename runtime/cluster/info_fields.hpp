#pragma once

#include <nlohmann/json.hpp>

#include "runtime/cluster/info.hpp"

namespace shoal {

/// The object of to_json. The text is made from it too, so the two cannot disagree.
[[nodiscard]] nlohmann::ordered_json info_fields(const GraphInfo& graph);

/// Those that it has been given, and does not hold yet.
[[nodiscard]] std::size_t incoming_partitions(const ServerStatus& server);

/// A count of 10^-digits seconds since 1970, as a date.
[[nodiscard]] std::string time_as_date(std::int64_t time, int digits);

}  // namespace shoal
