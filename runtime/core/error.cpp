#include "runtime/core/error.hpp"

#include <filesystem>
#include <new>

#include "runtime/core/text.hpp"

namespace shoal {

std::string_view name_of(Errc code) {
  switch (code) {
    case Errc::internal: return "internal";
    case Errc::invalid_argument: return "invalid_argument";
    case Errc::unsupported: return "unsupported";
    case Errc::limit_exceeded: return "limit_exceeded";
    case Errc::out_of_memory: return "out_of_memory";
    case Errc::unknown_type: return "unknown_type";
    case Errc::unknown_node: return "unknown_node";
    case Errc::unknown_feature: return "unknown_feature";
    case Errc::unset_feature: return "unset_feature";
    case Errc::type_mismatch: return "type_mismatch";
    case Errc::id_collision: return "id_collision";
    case Errc::negative_weight: return "negative_weight";
    case Errc::bad_number: return "bad_number";
    case Errc::bad_id: return "bad_id";
    case Errc::bad_format: return "bad_format";
    case Errc::ambiguous_input: return "ambiguous_input";
    case Errc::not_found: return "not_found";
    case Errc::io_error: return "io_error";
    case Errc::damaged: return "damaged";
    case Errc::locked: return "locked";
    case Errc::read_only: return "read_only";
    case Errc::closed: return "closed";
    case Errc::forked: return "forked";
    case Errc::cancelled: return "cancelled";
    case Errc::timeout: return "timeout";
    case Errc::outcome_unknown: return "outcome_unknown";
    case Errc::unavailable: return "unavailable";
    case Errc::not_ready: return "not_ready";
    case Errc::refused: return "refused";
    case Errc::wrong_cluster: return "wrong_cluster";
    case Errc::version_expired: return "version_expired";
    case Errc::scenario_failed: return "scenario_failed";
    case Errc::conflict: return "conflict";
    case Errc::unknown_job: return "unknown_job";
    case Errc::task_failed: return "task_failed";
    case Errc::job_cancelled: return "job_cancelled";
    case Errc::insufficient_resources: return "insufficient_resources";
    case Errc::lease_lost: return "lease_lost";
    case Errc::device_failed: return "device_failed";
    case Errc::access_denied: return "access_denied";
    case Errc::write_conflict: return "write_conflict";
  }
  return "internal";
}

Errc errc_named(std::string_view name) {
  for (int code = 0; code <= UINT8_MAX; ++code) {
    if (name_of(static_cast<Errc>(code)) == name) return static_cast<Errc>(code);
  }
  return Errc::internal;
}

std::string Error::describe() const { return fmt::format("{} [{}]", what(), name_of(code_)); }

Error no_room_for_threads() {
  return {Errc::insufficient_resources,
          "This process cannot start enough threads. Ask for fewer with threads= or --threads, or "
          "raise `ulimit -v`, `ulimit -u` or its container's limit on processes."};
}

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {Errc::out_of_memory, "Out of memory. Use smaller batches, or load less at a time."};
  } catch (const std::filesystem::filesystem_error& error) {
    return {Errc::io_error, fmt::format("Cannot use {}: {}.", printable(error.path1().string()),
                                        error.code().message())};
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::resource_unavailable_try_again) return no_room_for_threads();
    return {Errc::internal, error.what()};
  } catch (const std::exception& error) {
    return {Errc::internal, error.what()};
  }
}

}  // namespace shoal
