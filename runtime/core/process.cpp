#include "runtime/core/process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <algorithm>
#include <csignal>
#include <thread>
#include <tuple>

#include "runtime/core/file.hpp"

namespace shoal {
namespace {

bool redirect(const std::filesystem::path& path, int flags, int descriptor) {
  return path.empty() ||
         dup2(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0666), descriptor) >= 0;
}

bool redirect(int from, int descriptor) { return from < 0 || dup2(from, descriptor) >= 0; }

}  // namespace

Process::Process(std::vector<std::string> command, const Options& options)
    : leads_group_(options.leads_group) {
  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(), [](std::string& word) { return word.data(); });
  sigset_t none;
  sigemptyset(&none);
  const pid_t parent = getpid();
  id_ = fork();
  if (id_ < 0) fail_with_errno("start", command[0]);
  // Both do it, because either may come first.
  if (leads_group_) setpgid(id_, id_);
  if (id_ > 0) return;
  sigprocmask(SIG_SETMASK, &none, nullptr);
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
      redirect(options.output, O_TRUNC, STDOUT_FILENO) &&
      redirect(options.errors, O_APPEND, STDERR_FILENO) &&
      redirect(options.input_descriptor, STDIN_FILENO) &&
      redirect(options.output_descriptor, STDOUT_FILENO) &&
      (options.directory.empty() || chdir(options.directory.c_str()) == 0)) {
    execv(words[0], words.data());
  }
  _exit(127);
}

Process::~Process() {
  signal(SIGKILL);
  // One that is stuck in a driver may never end, and must not hold this thread.
  std::ignore = wait(std::chrono::seconds(5));
}

void Process::signal(int number) const {
  if (!status_) kill(leads_group_ ? -id_ : id_, number);
}

std::optional<int> Process::wait(std::chrono::milliseconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (int status = 0; !status_; std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
    // A host program that ignores SIGCHLD leaves no status to collect.
    const pid_t ended = waitpid(id_, &status, WNOHANG);
    if (ended < 0) return status_ = unknown_status;
    if (ended > 0) {
      return status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
    if (std::chrono::steady_clock::now() >= deadline) break;
  }
  return status_;
}

}  // namespace shoal
