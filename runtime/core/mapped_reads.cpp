#include "runtime/core/mapped_reads.hpp"

#include <csetjmp>
#include <csignal>
#include <fstream>
#include <memory>
#include <utility>

#include "runtime/core/file.hpp"

namespace shoal {
namespace {

struct Guard {
  sigjmp_buf jump;
  void* volatile address;
};

// With this model, reading it never allocates, which a signal handler must not.
[[gnu::tls_model("initial-exec")]] thread_local Guard* innermost = nullptr;

struct sigaction earlier_action{};

void on_bus_error(int number, siginfo_t* info, void* /*context*/) {
  if (innermost != nullptr && info->si_code > 0) {
    innermost->address = info->si_addr;
    siglongjmp(innermost->jump, 1);
  }
  sigaction(number, &earlier_action, nullptr);
  if (info->si_code <= 0) std::ignore = raise(number);  // A fault comes again by itself.
}

bool install_handler() {
  struct sigaction action{};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO | SA_NODEFER;
  return sigaction(SIGBUS, &action, &earlier_action) == 0;
}

std::string file_mapped_at(const void* address) {
  const auto wanted = reinterpret_cast<std::uintptr_t>(address);
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    const bool is_within = std::stoull(line, nullptr, 16) <= wanted &&
                           wanted < std::stoull(line.substr(line.find('-') + 1), nullptr, 16);
    if (is_within && line.find('/') != std::string::npos) return line.substr(line.find('/'));
  }
  return "A mapped file";
}

}  // namespace

void run_guarding_mapped_reads(const std::function<void()>& read) {
  [[maybe_unused]] static const bool is_installed = install_handler();
  Guard guard{};
  Guard* const outer = std::exchange(innermost, &guard);
  const auto leave = [outer](Guard* /*own*/) { innermost = outer; };
  const std::unique_ptr<Guard, decltype(leave)> at_exit(&guard, leave);
  // NOLINTNEXTLINE(cert-err52-cpp,modernize-avoid-setjmp-longjmp): a handler cannot throw.
  if (sigsetjmp(guard.jump, 0) != 0)
    fail_damaged(file_mapped_at(guard.address), "it was cut short, or its disk cannot be read");
  read();
}

}  // namespace shoal
