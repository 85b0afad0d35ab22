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

/// The way to one server's jobs and leases. Thread-safe.
class JobLink {
 public:
  using Describe = std::function<void(wire::JobRequest::Builder)>;

  /// To the server that leads now. One that `serves_one_job` goes away with that job.
  explicit JobLink(std::shared_ptr<Link> link, bool serves_one_job = false)
      : link_(std::move(link)), rank_(link_->leader()), serves_one_job_(serves_one_job) {}

  [[nodiscard]] JobLink to_nearest() const {
    JobLink other = *this;
    other.rank_ = link_->nearest();
    return other;
  }

  [[nodiscard]] Request request(const Describe& fill, Columns columns = {}) const {
    return link_->request([&](wire::Request::Builder out) { fill(out.initJob()); },
                          std::move(columns));
  }

  /// Tries again while the server is away, for as long as a read would.
  Reply call(const Describe& fill, Columns columns, Control& control) const;
  void post(const Describe& fill) const {
    link_->send(rank_, request(fill), [](const Outcome&) {});
  }

  /// Sends the request four times in each `lifetime`, from a thread of its own, until the result is
  /// dropped. `on_outcome` is also told when each was sent.
  [[nodiscard]] std::shared_ptr<void> keep_sending(
      const Describe& fill, Seconds lifetime,
      std::function<void(const Outcome&, SteadyClock::time_point)> on_outcome = {}) const;

 private:
  std::shared_ptr<Link> link_;
  std::uint32_t rank_;
  bool serves_one_job_;
};

/// By rank, including the servers that do not answer.
[[nodiscard]] std::vector<Survey> survey_servers(Link& link, bool finds_devices, Control& control);

/// Such as "process 4711 on gpu3".
[[nodiscard]] std::string own_process_name();

/// By rank, including the servers that do not answer.
[[nodiscard]] std::vector<Vitals> fetch_vitals(Link& link, Control& control);

}  // namespace shoal
