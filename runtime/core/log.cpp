#include "runtime/core/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <array>
#include <cstdlib>
#include <memory>

namespace shoal {
namespace {

spdlog::level::level_enum level_or(const char* fallback) {
  const char* level = std::getenv("SHOAL_LOG");
  return spdlog::level::from_str(level != nullptr ? level : fallback);
}

spdlog::logger& logger() {
  // Never destroyed: actors may still log while the process exits.
  static auto* const instance = [] {
    auto* made = new spdlog::logger("shoal", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_level(level_or("warn"));
    return made;
  }();
  return *instance;
}

}  // namespace

void log(LogLevel level, std::string_view text) {
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                              spdlog::level::err};
  logger().log(levels.at(static_cast<std::size_t>(level)), "{}", text);
}

void log_for_operators() { logger().set_level(level_or("info")); }

}  // namespace shoal
