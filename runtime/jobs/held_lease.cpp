#include "runtime/jobs/held_lease.hpp"

#include <algorithm>
#include <utility>

#include "runtime/core/log.hpp"
#include "runtime/jobs/job_codec.hpp"

namespace shoal {

using Action = wire::LeaseRequest::Action;

JobLink::Describe HeldLease::asking(Action action) const {
  return [this, action](wire::JobRequest::Builder request) {
    auto out = request.initLease();
    out.setId(id_);
    out.setAction(action);
    if (action != Action::ACQUIRE) return;
    out.setJob(terms_.job.empty() ? own_process_name() : terms_.job);
    out.setHolder(own_process_name());
    write_fields(terms_.need, out.initNeed(list_size(terms_.need)));
    out.setBitstream(terms_.bitstream);
    out.setSeconds(terms_.expiry_seconds);
  };
}

HeldLease::HeldLease(JobLink server, const LeaseTerms& terms, Control& control)
    : server_(std::move(server)), terms_(terms) {
  // A device that fails to be programmed goes into quarantine, so another try gets another.
  constexpr int tries_max = 4;
  for (int tries = 1;; ++tries) {
    try {
      await_grant(control);
      return;
    } catch (const Error& error) {
      server_.post(asking(Action::RELEASE));
      if (error.code() != Errc::device_failed || tries == tries_max) throw;
    } catch (...) {
      server_.post(asking(Action::RELEASE));
      throw;
    }
  }
}

void HeldLease::await_grant(Control& control) {
  id_ = fresh_id();
  renewals_ = server_.keep_sending(
      asking(Action::RENEW), Seconds(checked_lease_seconds(terms_.expiry_seconds)),
      [renewed_at = renewed_at_](const Outcome& outcome, SteadyClock::time_point sent_at) {
        if (!outcome.may_pass()) *renewed_at = outcome.error ? SteadyClock::time_point() : sent_at;
      });
  // A grant that took long, as when devices had to be found, is confirmed by asking again.
  for (bool is_granted = false; !is_granted || !is_held();) {
    const auto sent_at = SteadyClock::now();
    server_.call(asking(Action::ACQUIRE), {}, control).message.read([&](wire::Reply::Reader in) {
      is_granted = in.getJob().getGrant().getIsGranted();
      devices_ = read_texts(in.getJob().getGrant().getDevices());
    });
    *renewed_at_ = std::max(renewed_at_->load(), sent_at);
  }
}

HeldLease::~HeldLease() {
  if (renewals_) server_.post(asking(Action::RELEASE));
}

bool HeldLease::is_held() const {
  return renewals_ && SteadyClock::now() - renewed_at_->load() < Seconds(terms_.expiry_seconds);
}

void HeldLease::release(Control& control) {
  if (!std::exchange(renewals_, nullptr)) return;
  try {
    server_.call(asking(Action::RELEASE), {}, control);
  } catch (const Error& error) {
    log(LogLevel::debug, "A lease is left to expire: " + error.describe());
  }
}

}  // namespace shoal
