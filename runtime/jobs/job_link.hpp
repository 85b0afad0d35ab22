#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "runtime/cluster/link.hpp"
#include "runtime/cluster/vitals.hpp"
#include "runtime/resources/survey.hpp"

namespace shoal {

/// The way to the servers that have a job or a lease. Thread-safe.
class JobLink {
 public:
  using Describe = std::function<void(wire::JobRequest::Builder)>;

  JobLink(std::shared_ptr<Link> link, Ranks ranks)
      : link_(std::move(link)), ranks_(std::move(ranks)) {}

  [[nodiscard]] static JobLink to_nearest(const std::shared_ptr<Link>& link) {
    return {link, {link->nearest()}};
  }

  [[nodiscard]] const std::shared_ptr<Link>& link() const { return link_; }
  [[nodiscard]] const Ranks& ranks() const { return ranks_; }

  [[nodiscard]] Request request(const Describe& fill, Columns columns = {}) const {
    return link_->request([&](wire::Request::Builder out) { fill(out.initJob()); },
                          std::move(columns));
  }

  /// To the first. Tries again while that is away, for as long as a read would.
  Reply call(const Describe& fill, Columns columns, Control& control) const;
  void post(const Describe& fill) const {
    for (const std::uint32_t rank : ranks_) link_->send(rank, request(fill), [](const Outcome&) {});
  }

  /// Sends each the request four times in each `lifetime`, from a thread of its own, until the
  /// result is dropped. `on_outcome` is also told when each was sent.
  [[nodiscard]] std::shared_ptr<void> keep_sending(
      const Describe& fill, Seconds lifetime,
      std::function<void(const Outcome&, SteadyClock::time_point)> on_outcome = {}) const;

 private:
  std::shared_ptr<Link> link_;
  Ranks ranks_;
};

/// Throws the error, if there is one.
[[nodiscard]] Survey survey_in(const Outcome& outcome);

/// By rank, including the servers that do not answer.
[[nodiscard]] std::vector<Survey> survey_servers(Link& link, bool finds_devices, Control& control);

/// Such as "process 4711 on gpu3".
[[nodiscard]] std::string own_process_name();

/// By rank, including the servers that do not answer.
[[nodiscard]] std::vector<Vitals> fetch_vitals(Link& link, Control& control);

}  // namespace shoal
