#pragma once

#include <functional>
#include <type_traits>

namespace shoal {

void run_guarding_mapped_reads(const std::function<void()>& read);

/// Returns `read()`. If that touches a page of a mapped file that the system cannot supply, because
/// the file was cut short or the disk failed, it throws Errc::damaged in place of SIGBUS.
///
/// `read` is then left without unwinding, so what it allocated leaks. It must take no lock.
template <class Read>
auto guard_mapped_reads(const Read& read) {
  using Result = std::invoke_result_t<Read>;
  if constexpr (std::is_void_v<Result>) {
    run_guarding_mapped_reads(std::cref(read));
  } else {
    Result result{};
    run_guarding_mapped_reads([&] { result = read(); });
    return result;
  }
}

}  // namespace shoal
