#pragma once

#include <absl/time/time.h>

#include <string>

namespace shoal {

/// In UTC and ISO 8601, with no time of day at midnight. Tables' keys that are dates are stored in
/// this form, so it never changes.
[[nodiscard]] inline std::string format_date(absl::Duration since_1970) {
  const bool is_midnight = since_1970 % absl::Hours(24) == absl::ZeroDuration();
  return absl::FormatTime(is_midnight ? "%Y-%m-%d" : "%Y-%m-%dT%H:%M:%E*S",
                          absl::UnixEpoch() + since_1970, absl::UTCTimeZone());
}

}  // namespace shoal
