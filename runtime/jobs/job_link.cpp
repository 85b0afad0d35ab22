#include "runtime/jobs/job_link.hpp"

#include <unistd.h>
#include <algorithm>
#include <array>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "messages/metrics.codec.h"
#include "runtime/core/fork.hpp"
#include "runtime/metrics/meters.hpp"
#include "runtime/resources/resource_codec.hpp"

namespace shoal {

Reply JobLink::call(const Describe& fill, Columns columns, Control& control) const {
  const Request whole = request(fill, std::move(columns));
  for (Retry retry(link_->timeout());;) {
    Outcome outcome = link_->call(ranks_.at(0), whole, control);
    if (!outcome.error) return std::move(outcome.reply);
    retry.pause_or_throw(*outcome.error, control);
  }
}

std::shared_ptr<void> JobLink::keep_sending(
    const Describe& fill, Seconds lifetime,
    std::function<void(const Outcome&, SteadyClock::time_point)> on_outcome) const {
  const auto beat = [link = link_, ranks = ranks_, whole = request(fill),
                     period = std::min(lifetime / 4, Seconds(1)),
                     on_outcome = std::move(on_outcome)](const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any never;
    for (std::unique_lock lock(mutex);
         !never.wait_for(lock, stop, period, [&] { return stop.stop_requested(); });) {
      const auto note = [on_outcome, sent_at = SteadyClock::now()](const Outcome& outcome) {
        if (on_outcome) on_outcome(outcome, sent_at);
      };
      for (const std::uint32_t rank : ranks) link->send(rank, whole, note);
    }
  };
  return make_fork_safe<std::jthread>(beat);
}

Survey survey_in(const Outcome& outcome) {
  return outcome.get().message.read(
      [](auto in) { return read_as<Survey>(in.getJob().getSurvey()); });
}

namespace {

std::vector<Survey> survey_ranks(Link& link, const Ranks& ranks, bool finds_devices,
                                 Control& control) {
  const auto outcomes = link.call(
      ranks, link.request([&](auto out) { out.initJob().setSurvey(finds_devices); }), control);
  std::vector<Survey> surveys(ranks.size());
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    if (const auto& error = outcomes[i].error; error && surveys.size() > 1) {
      surveys[i].problem = error->describe();
    } else {
      surveys[i] = survey_in(outcomes[i]);
    }
    surveys[i].rank = ranks[i];
  }
  return surveys;
}

}  // namespace

std::vector<Survey> survey_servers(Link& link, bool finds_devices, Control& control) {
  return survey_ranks(link, link.roster()->ranks(), finds_devices, control);
}

std::string own_process_name() {
  std::array<char, 128> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format("process {} on {}", getpid(), host.data());
}

std::vector<Vitals> fetch_vitals(Link& link, Control& control) {
  const auto statuses = link.statuses(control);
  std::vector<Vitals> all;
  all.reserve(statuses.size());
  for (const ServerStatus& status : statuses) all.push_back({status});
  if (std::ranges::all_of(statuses, &ServerStatus::is_down)) return all;
  const Ranks ranks = statuses[0].roster->ranks();
  const auto outcomes = link.call(ranks, link.request([](auto out) { out.setVitals(); }), control);
  const auto surveys = survey_ranks(link, ranks, false, control);
  for (std::size_t i = 0; i < all.size(); ++i) {
    all[i].survey = surveys[i];
    if (outcomes[i].error) continue;
    outcomes[i].reply.message.read([&](auto in) { read_fields(in.getVitals(), all[i], {}); });
    all[i].duties.resize(duty::names.size());
  }
  return all;
}

}  // namespace shoal
