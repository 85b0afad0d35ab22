#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <exception>
#include <stdexcept>
#include <string>
#include <string_view>

namespace shoal {

/// Why a call failed. Programs match the names, so a name never changes.
enum class Errc : std::uint8_t {
  internal,
  invalid_argument,
  unsupported,
  limit_exceeded,
  out_of_memory,
  unknown_type,
  unknown_node,
  unknown_feature,
  unset_feature,
  type_mismatch,
  id_collision,
  negative_weight,
  bad_number,
  bad_id,
  bad_format,
  ambiguous_input,
  not_found,
  io_error,
  damaged,
  locked,
  read_only,
  closed,
  forked,
  cancelled,
  timeout,
  outcome_unknown,
  unavailable,
  not_ready,
  refused,
  wrong_cluster,
  version_expired,
  scenario_failed,
  conflict,
  unknown_job,
  task_failed,
  job_cancelled,
  insufficient_resources,
  lease_lost,
  device_failed,
  access_denied,
  write_conflict,
};

[[nodiscard]] std::string_view name_of(Errc code);

/// Errc::internal for a name that this release does not know.
[[nodiscard]] Errc errc_named(std::string_view name);

/// The one exception that Shoal throws. Its text gives place, cause and remedy.
class Error : public std::runtime_error {
 public:
  Error(Errc code, const std::string& message) : std::runtime_error(message), code_(code) {}

  [[nodiscard]] Errc code() const { return code_; }

  /// The message followed by the code in brackets, as shown to people.
  [[nodiscard]] std::string describe() const;

 private:
  Errc code_;
};

template <class... Args>
[[noreturn]] void fail(Errc code, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(code, fmt::format(format, std::forward<Args>(args)...));
}

/// The exception being handled, whatever its type, as an Error. Call inside a catch block.
[[nodiscard]] Error current_error();

[[nodiscard]] Error no_room_for_threads();

}  // namespace shoal
