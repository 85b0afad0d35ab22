#include "runtime/devices/tool.hpp"

#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>
#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <utility>

#include "runtime/core/file.hpp"
#include "runtime/core/text.hpp"

namespace shoal {

using namespace std::chrono_literals;

Tool::Pipe::Pipe() {
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_with_errno("create", "a pipe");
  fcntl(ends[0], F_SETPIPE_SZ, 1 << 20);
}

Tool::Pipe::~Pipe() {
  close(0);
  close(1);
}

void Tool::Pipe::close(std::size_t end) {
  if (ends.at(end) >= 0) ::close(std::exchange(ends.at(end), -1));
}

std::filesystem::path Tool::find_on_path(const std::string& name) {
  const char* folders = std::getenv("PATH");
  for (const std::string& folder : std::vector<std::string>(
           absl::StrSplit(folders == nullptr ? "" : folders, ':', absl::SkipEmpty()))) {
    if (auto path = std::filesystem::path(folder) / name; access(path.c_str(), X_OK) == 0)
      return path;
  }
  return {};
}

Tool::Tool(std::vector<std::string> command)
    : name_(printable(fmt::format("`{}`", fmt::join(command, " ")))) {
  if (command[0].find('/') == std::string::npos) command[0] = find_on_path(command[0]);
  process_ = std::make_unique<Process>(std::move(command),
                                       Process::Options{.input_descriptor = input_.ends[0],
                                                        .output_descriptor = output_.ends[1],
                                                        .leads_group = true});
  input_.close(0);
  output_.close(1);
  fcntl(input_.ends[1], F_SETFL, O_NONBLOCK);
}

void Tool::allow(Seconds limit) {
  limit_ = limit;
  started_ = std::chrono::steady_clock::now();
}

void Tool::check_time(Control& control) const {
  control.checkpoint();
  if (std::chrono::steady_clock::now() - started_ > limit_) {
    fail(Errc::device_failed, "{} did not finish within {} s, and was killed.", name_,
         limit_.count());
  }
}

bool Tool::await(int descriptor, short event, Control& control) {
  for (pollfd wanted{descriptor, event, 0};;) {
    check_time(control);
    if (poll(&wanted, 1, 20) > 0) return true;
    // A child of its own may keep the pipe open.
    if (process_->wait(0ms)) return poll(&wanted, 1, 0) > 0;
  }
}

void Tool::fail_ended() {
  const int status = process_->wait(1s).value_or(0);
  fail(Errc::device_failed, "{} {}.", name_,
       status > 128 ? fmt::format("was ended by signal {}", status - 128)
                    : fmt::format("ended with status {}", status));
}

void Tool::send(std::string_view bytes, Control& control) {
  // It goes to the thread that wrote, and would end the whole process.
  sigset_t broken_pipe;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);
  while (!bytes.empty()) {
    if (!await(input_.ends[1], POLLOUT, control)) fail_ended();
    const ssize_t count = write(input_.ends[1], bytes.data(), bytes.size());
    if (count < 0 && errno == EPIPE) fail_ended();
    bytes.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  }
}

std::size_t Tool::receive_some(std::span<char> into, Control& control) {
  if (!await(output_.ends[0], POLLIN, control)) return 0;
  return static_cast<std::size_t>(
      std::max<ssize_t>(TEMP_FAILURE_RETRY(read(output_.ends[0], into.data(), into.size())), 0));
}

void Tool::receive(std::span<char> into, Control& control) {
  while (!into.empty()) {
    const std::size_t count = receive_some(into, control);
    if (count == 0) fail_ended();
    into = into.subspan(count);
  }
}

Tool::Result Tool::run(std::vector<std::string> command, Seconds limit, Control& control) {
  constexpr std::size_t output_bytes_max = std::size_t{1} << 20;
  Tool tool(std::move(command));
  tool.allow(limit);
  tool.input_.close(1);
  std::string output;
  std::array<char, 4096> chunk{};
  while (const std::size_t count = tool.receive_some(chunk, control)) {
    output.append(chunk.data(), count);
    if (output.size() > output_bytes_max)
      fail(Errc::device_failed, "{} printed more than 1 MiB, and was killed.", tool.name_);
  }
  for (;; tool.check_time(control)) {
    if (const auto status = tool.process_->wait(20ms)) return {*status, std::move(output)};
  }
}

}  // namespace shoal
