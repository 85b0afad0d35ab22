#include "runtime/parfor/job_link.hpp"

#include <unistd.h>
#include <algorithm>
#include <array>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "runtime/core/fork.hpp"
#include "runtime/resources/survey_codec.hpp"

namespace shoal {

Reply JobLink::call(const Fill& fill, Columns columns, Control& control) const {
  const Request whole = request(fill, std::move(columns));
  for (Retry retry(link_->timeout());;) {
    Outcome outcome = link_->call(rank_, whole, control);
    if (!outcome.error) return std::move(outcome.reply);
    if (serves_one_job_ && outcome.nobody_listens)
      fail(Errc::unknown_job, "The job's owner has closed it, or has ended.");
    if (!outcome.may_pass() || !retry.pause(*outcome.error, control)) throw Error(*outcome.error);
  }
}

std::shared_ptr<void> JobLink::keep_sending(
    const Fill& fill, Seconds lifetime,
    std::function<void(const Outcome&, SteadyClock::time_point)> on_outcome) const {
  const auto beat = [link = link_, rank = rank_, whole = request(fill),
                     period = std::min(lifetime / 4, Seconds(1)),
                     on_outcome = std::move(on_outcome)](const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any never;
    for (std::unique_lock lock(mutex);
         !never.wait_for(lock, stop, period, [&] { return stop.stop_requested(); });) {
      link->send(rank, whole, [on_outcome, sent_at = SteadyClock::now()](const Outcome& outcome) {
        if (on_outcome) on_outcome(outcome, sent_at);
      });
    }
  };
  return make_fork_safe<std::jthread>(beat);
}

std::vector<Survey> survey_servers(Link& link, bool finds_devices, Control& control) {
  const auto outcomes = link.call_all(
      link.request([&](auto out) { out.initJob().setSurvey(finds_devices); }), control);
  std::vector<Survey> surveys(outcomes.size());
  for (std::size_t rank = 0; rank < surveys.size(); ++rank) {
    if (const auto& error = outcomes[rank].error; error && surveys.size() > 1) {
      surveys[rank].problem = error->describe();
    } else {
      surveys[rank] = outcomes[rank].get().message.read(
          [](auto in) { return read_survey(in.getJob().getSurvey()); });
    }
  }
  return surveys;
}

std::string own_process_name() {
  std::array<char, 128> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format("process {} on {}", getpid(), host.data());
}

}  // namespace shoal
