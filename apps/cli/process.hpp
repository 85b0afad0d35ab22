#pragma once

#include <sys/types.h>
#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace shoal::cli {

/// Another run of this program. It dies with this process, and is killed when this is dropped.
class Process {
 public:
  struct Options {
    std::filesystem::path directory = {};  ///< These three are inherited if empty.
    std::filesystem::path output = {};
    std::filesystem::path errors = {};  ///< Appended to.
  };

  Process(std::vector<std::string> arguments, const Options& options);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] pid_t id() const { return id_; }
  void signal(int number) const;

  /// Its exit status, or 128 plus the signal that ended it, if it has ended within `patience`.
  [[nodiscard]] std::optional<int> wait(std::chrono::milliseconds patience);

 private:
  pid_t id_;
  std::optional<int> status_;
};

/// Holds SIGINT and SIGTERM back, in this thread and those that it starts, for was_signalled().
void defer_stop_signals();
[[nodiscard]] bool was_signalled();

}  // namespace shoal::cli
