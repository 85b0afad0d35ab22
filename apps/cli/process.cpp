#include "apps/cli/process.hpp"

#include <atomic>
#include <csignal>
#include <filesystem>

namespace shoal::cli {
namespace {

std::atomic<bool> signalled = false;

}  // namespace

std::vector<std::string> own_command(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), std::filesystem::read_symlink("/proc/self/exe"));
  return arguments;
}

void catch_stop_signals() {
  for (const int number : {SIGINT, SIGTERM})
    std::signal(number, [](int /*number*/) { signalled = true; });
}

bool was_signalled() { return signalled.exchange(false); }

}  // namespace shoal::cli
