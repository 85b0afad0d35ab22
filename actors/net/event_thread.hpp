#pragma once

#include <kj/async-io.h>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace shoal {

/// A thread with a KJ event loop. Everything that it runs is on that one thread.
class EventThread {
 public:
  using Task = std::function<void()>;

  /// Takes tasks from any thread. Once the loop has stopped, it drops them.
  class Mailbox {
   public:
    Mailbox();
    Mailbox(const Mailbox&) = delete;
    Mailbox& operator=(const Mailbox&) = delete;
    ~Mailbox();

    void post(Task task);

   private:
    friend class EventThread;

    int wake_;
    std::mutex mutex_;
    std::vector<Task> tasks_;
    bool is_closed_ = false;
  };

  /// Calls `start` on the thread, and throws what that throws. What it returns lives there until
  /// the loop stops.
  explicit EventThread(const std::function<std::shared_ptr<void>(
                           kj::AsyncIoContext&, const std::shared_ptr<Mailbox>&)>& start);
  EventThread(const EventThread&) = delete;
  EventThread& operator=(const EventThread&) = delete;
  ~EventThread() { stop(); }

  void post(Task task) { mailbox_->post(std::move(task)); }

  /// Runs the tasks that were posted before, and then ends the thread. Harmless to repeat.
  void stop();

 private:
  void serve(kj::AsyncIoContext& io);

  std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
  std::once_flag stopped_;
  std::thread thread_;
};

/// For tasks that handle their own errors, so that one which escapes is a bug to report.
class TaskErrorLog final : public kj::TaskSet::ErrorHandler {
 public:
  void taskFailed(kj::Exception&& exception) override;
};

/// The part of its description that is for people, with no full stop.
[[nodiscard]] std::string reason_of(const kj::Exception& exception);

}  // namespace shoal
