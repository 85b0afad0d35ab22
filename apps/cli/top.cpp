#include <fmt/format.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>
#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "apps/cli/connection.hpp"
#include "apps/cli/job_commands.hpp"
#include "apps/cli/process.hpp"
#include "apps/cli/top_screen.hpp"

namespace shoal::cli {
namespace {

using namespace std::chrono_literals;

/// The terminal's other screen, with keys read one by one, until this is dropped.
class FullScreen {
 public:
  FullScreen() : reads_keys_(tcgetattr(STDIN_FILENO, &before_) == 0) {
    termios keys = before_;
    keys.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
    keys.c_cc[VSUSP] = _POSIX_VDISABLE;  // It would leave the shell on this screen.
    if (reads_keys_) tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    show("\x1b[?1049h\x1b[?25l\x1b[?7l");
  }
  FullScreen(const FullScreen&) = delete;
  FullScreen& operator=(const FullScreen&) = delete;
  ~FullScreen() {
    show("\x1b[?7h\x1b[?25h\x1b[?1049l");
    if (reads_keys_) tcsetattr(STDIN_FILENO, TCSANOW, &before_);
  }

  static void draw(const TopScreen& screen) {
    winsize size{};
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_row == 0)
      size = {24, 80, 0, 0};
    const std::vector<std::string> lines = screen.lines(TopScreen::Size{size.ws_col, size.ws_row});
    show(fmt::format("\x1b[H\x1b[2K{}{}", fmt::join(lines, "\n\x1b[2K"),
                     lines.size() < size.ws_row ? "\n\x1b[J" : ""));
  }

  /// False if the user quits first.
  [[nodiscard]] bool wait_until(std::chrono::steady_clock::time_point time) const {
    do {
      pollfd input{reads_keys_ ? STDIN_FILENO : -1, POLLIN, 0};
      char key = 'q';
      if (was_signalled() ||
          (poll(&input, 1, 50) > 0 && (read(STDIN_FILENO, &key, 1) < 0 || key == 'q')))
        return false;
    } while (std::chrono::steady_clock::now() < time);
    return true;
  }

 private:
  static void show(const std::string& text) {
    std::fputs(text.c_str(), stdout);
    std::fflush(stdout);
  }

  termios before_{};
  bool reads_keys_;
};

}  // namespace

void top(const GraphArguments& arguments) {
  const Connection graph(arguments, Access::read);
  if (!names_cluster(arguments.graph)) {
    return fmt::print(
        "{}\nA directory has no servers to watch. In the process that uses it, print "
        "loader.stats().\n",
        graph.client.info_text());
  }
  TopScreen screen;
  screen.add(vitals(graph.client));
  if (isatty(STDOUT_FILENO) == 0) {
    std::this_thread::sleep_for(1s);
    screen.add(vitals(graph.client));
    return fmt::print("{}\n", fmt::join(screen.lines(std::nullopt), "\n"));
  }
  catch_stop_signals();
  const FullScreen terminal;
  FullScreen::draw(screen);
  for (auto due = std::chrono::steady_clock::now() + 1s; terminal.wait_until(due);
       due = std::max(due + 1s, std::chrono::steady_clock::now())) {
    screen.add(vitals(graph.client));
    FullScreen::draw(screen);
  }
}

}  // namespace shoal::cli
