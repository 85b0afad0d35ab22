#include "actors/net/event_thread.hpp"

#include <sys/eventfd.h>
#include <unistd.h>
#include <future>
#include <optional>
#include <utility>

#include "runtime/core/error.hpp"
#include "runtime/core/log.hpp"
#include "runtime/core/text.hpp"

namespace shoal {

EventThread::Mailbox::Mailbox() : wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (wake_ < 0) fail(Errc::io_error, "The process has too many open files.");
}

EventThread::Mailbox::~Mailbox() { ::close(wake_); }

void EventThread::Mailbox::post(Task task) {
  std::unique_lock lock(mutex_);
  if (is_closed_) return;
  is_closed_ = !task;
  tasks_.push_back(std::move(task));
  const bool is_first = tasks_.size() == 1;
  lock.unlock();
  if (is_first) eventfd_write(wake_, 1);
}

EventThread::EventThread(const std::function<std::shared_ptr<void>(
                             kj::AsyncIoContext&, const std::shared_ptr<Mailbox>&)>& start) {
  std::promise<void> started;
  auto has_started = started.get_future();
  thread_ = std::thread([this, &start, started = std::move(started)]() mutable {
    std::optional<kj::AsyncIoContext> io;
    std::shared_ptr<void> resident;
    try {
      resident = start(io.emplace(kj::setupAsyncIo()), mailbox_);
    } catch (...) {
      started.set_exception(std::make_exception_ptr(current_error()));
      return;
    }
    started.set_value();
    serve(*io);
  });
  try {
    has_started.get();
  } catch (...) {
    stop();
    throw;
  }
}

void EventThread::serve(kj::AsyncIoContext& io) {
  auto reader = io.lowLevelProvider->wrapInputFd(mailbox_->wake_);
  for (std::uint64_t count = 0;;) {
    reader->read(&count, sizeof count).wait(io.waitScope);
    std::unique_lock lock(mailbox_->mutex_);
    const std::vector<Task> tasks = std::exchange(mailbox_->tasks_, {});
    lock.unlock();
    for (const Task& task : tasks) {
      if (!task) {
        io.waitScope.poll();  // Sends the last replies and releases.
        return;
      }
      try {
        task();
      } catch (...) {
        log(LogLevel::error, current_error().describe());
      }
    }
    // Under a flood of tasks the read above never waits, and the sockets would get no turn.
    io.waitScope.poll();
  }
}

void EventThread::stop() {
  std::call_once(stopped_, [&] {
    mailbox_->post({});
    thread_.join();
  });
}

void TaskErrorLog::taskFailed(kj::Exception&& exception) {
  log(LogLevel::error, printable(exception.getDescription().cStr()));
}

std::string reason_of(const kj::Exception& exception) {
  // Such as "bind(...): Address already in use; ..." or "expected ...; The reason.; ...".
  std::string_view text = exception.getDescription().cStr();
  const std::string_view lead = text.starts_with("expected ") ? "; " : "): ";
  if (const auto at = text.find(lead); at != std::string_view::npos)
    text.remove_prefix(at + lead.size());
  text = text.substr(0, text.find("; "));
  if (text.ends_with('.')) text.remove_suffix(1);
  return printable(text);
}

}  // namespace shoal
