#pragma once

#include <sys/types.h>
#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace shoal {

/// A child process, started with no shell. It dies with the thread that started it, and is killed
/// when this is dropped. If its program cannot be run, it ends with status 127.
class Process {
 public:
  static constexpr int unknown_status = -1;

  struct Options {
    std::filesystem::path directory = {};  ///< These three are inherited if empty.
    std::filesystem::path output = {};
    std::filesystem::path errors = {};  ///< Appended to.
    int input_descriptor = -1;
    int output_descriptor = -1;
    bool leads_group = false;  ///< Its own children are then killed with it.
  };

  /// The first word of `command` is the program's path.
  Process(std::vector<std::string> command, const Options& options);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] pid_t id() const { return id_; }
  void signal(int number) const;

  /// Its exit status, or 128 plus the signal that ended it, if it has ended within `patience`.
  [[nodiscard]] std::optional<int> wait(std::chrono::milliseconds patience);

 private:
  pid_t id_;
  bool leads_group_;
  std::optional<int> status_;
};

}  // namespace shoal
