#include "apps/cli/process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <algorithm>
#include <csignal>
#include <thread>

#include "runtime/storage/file.hpp"

namespace shoal::cli {
namespace {

sigset_t stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  return signals;
}

bool redirect(const std::filesystem::path& path, int flags, int descriptor) {
  return path.empty() ||
         dup2(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0666), descriptor) >= 0;
}

}  // namespace

Process::Process(std::vector<std::string> arguments, const Options& options) {
  const auto program = std::filesystem::read_symlink("/proc/self/exe");
  arguments.insert(arguments.begin(), program);
  std::vector<char*> words(arguments.size() + 1);
  std::ranges::transform(arguments, words.begin(), [](std::string& word) { return word.data(); });
  const sigset_t signals = stop_signals();
  const pid_t parent = getpid();
  id_ = fork();
  if (id_ < 0) fail_with_errno("start", program);
  if (id_ > 0) return;
  sigprocmask(SIG_UNBLOCK, &signals, nullptr);
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
      redirect(options.output, O_TRUNC, STDOUT_FILENO) &&
      redirect(options.errors, O_APPEND, STDERR_FILENO) &&
      (options.directory.empty() || chdir(options.directory.c_str()) == 0)) {
    execv(words[0], words.data());
  }
  _exit(127);
}

Process::~Process() {
  signal(SIGKILL);
  if (!status_) waitpid(id_, nullptr, 0);
}

void Process::signal(int number) const {
  if (!status_) kill(id_, number);
}

std::optional<int> Process::wait(std::chrono::milliseconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (int status = 0; !status_; std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
    if (waitpid(id_, &status, WNOHANG) == id_) {
      return status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
    if (std::chrono::steady_clock::now() >= deadline) break;
  }
  return status_;
}

void defer_stop_signals() {
  const sigset_t signals = stop_signals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

bool was_signalled() {
  const sigset_t signals = stop_signals();
  const timespec at_once{};
  return sigtimedwait(&signals, nullptr, &at_once) > 0;
}

}  // namespace shoal::cli
