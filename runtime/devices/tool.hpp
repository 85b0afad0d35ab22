#pragma once

#include <array>
#include <chrono>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/core/control.hpp"
#include "runtime/core/process.hpp"
#include "runtime/core/time.hpp"

namespace shoal {

/// A child process with pipes for its standard input and output. Each exchange has a time limit,
/// past which it throws Errc::device_failed.
class Tool {
 public:
  /// A program with no slash in its name is looked for on the PATH.
  explicit Tool(std::vector<std::string> command);

  /// Starts the time limit anew.
  void allow(Seconds limit);

  /// These two throw if the process has ended.
  void send(std::string_view bytes, Control& control);
  void receive(std::span<char> into, Control& control);

  struct Result {
    int status = 0;
    std::string output;
  };

  /// Runs a command to its end, with no input. The output is at most 1 MiB.
  [[nodiscard]] static Result run(std::vector<std::string> command, Seconds limit,
                                  Control& control);

  /// Empty if there is none.
  [[nodiscard]] static std::filesystem::path find_on_path(const std::string& name);

 private:
  struct Pipe {
    std::array<int, 2> ends{-1, -1};

    Pipe();
    Pipe(const Pipe&) = delete;
    Pipe& operator=(const Pipe&) = delete;
    ~Pipe();
    void close(std::size_t end);
  };

  void check_time(Control& control) const;
  [[nodiscard]] bool await(int descriptor, short event, Control& control);

  /// 0 once it has ended.
  [[nodiscard]] std::size_t receive_some(std::span<char> into, Control& control);
  [[noreturn]] void fail_ended();

  std::string name_;
  Seconds limit_{0};
  std::chrono::steady_clock::time_point started_;
  Pipe input_;
  Pipe output_;
  std::unique_ptr<Process> process_;
};

}  // namespace shoal
