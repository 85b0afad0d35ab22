#include "actors/log.hpp"

#include <spdlog/sinks/stdout_sinks.h>

#include <cstdlib>

namespace shoal {

spdlog::logger& logger() {
  // Never destroyed: actors may still log while the process exits.
  static auto* const instance = [] {
    auto* made = new spdlog::logger("shoal", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    const char* level = std::getenv("SHOAL_LOG");
    made->set_level(spdlog::level::from_str(level != nullptr ? level : "warn"));
    return made;
  }();
  return *instance;
}

}  // namespace shoal
