#include "apps/progress/progress_bar.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <string>
#include <utility>

#include "runtime/core/text.hpp"

namespace shoal {

void ProgressBar::update(std::string_view stage, std::uint64_t done, std::uint64_t total) {
  using namespace std::chrono_literals;
  const std::scoped_lock lock(mutex_);
  const auto now = std::chrono::steady_clock::now();
  if (!std::exchange(started_, true)) next_draw_ = now + 500ms;
  if (now < next_draw_) return;
  next_draw_ = now + 100ms;
  if (isatty(STDERR_FILENO) == 0) return;
  drawn_ = true;

  constexpr std::size_t cells = 24;
  std::string amount = format_bytes(done);
  if (total > 0) {
    const std::uint64_t percent = std::min(done, total) * 100 / total;
    amount = fmt::format("[{:<{}}] {:3}%", std::string(percent * cells / 100, '#'), cells, percent);
  }
  // Wrapping is off while drawing, so that a long file name cannot leave lines behind.
  std::fputs(fmt::format("\r\x1b[?7l{} {}\x1b[K\x1b[?7h", amount, stage).c_str(), stderr);
}

void ProgressBar::clear() {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(drawn_, false)) std::fputs("\r\x1b[K", stderr);
  started_ = false;
}

}  // namespace shoal
