#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "runtime/jobs/job_link.hpp"
#include "runtime/jobs/lease_terms.hpp"

namespace shoal {

/// A lease on a server's resources for this process, which is renewed until it is released or
/// dropped.
class HeldLease {
 public:
  /// Waits until it is granted. Throws at once if it could never be.
  HeldLease(JobLink server, const LeaseTerms& terms, Control& control);
  HeldLease(const HeldLease&) = delete;
  HeldLease& operator=(const HeldLease&) = delete;
  ~HeldLease();

  [[nodiscard]] const std::vector<std::string>& devices() const { return devices_; }

  /// False once the server may have given the resources to another.
  [[nodiscard]] bool is_held() const;
  void release(Control& control);

 private:
  [[nodiscard]] JobLink::Describe asking(wire::LeaseRequest::Action action) const;
  void await_grant(Control& control);

  JobLink server_;
  LeaseTerms terms_;
  std::uint64_t id_ = 0;
  std::vector<std::string> devices_;
  std::shared_ptr<std::atomic<SteadyClock::time_point>> renewed_at_ =
      std::make_shared<std::atomic<SteadyClock::time_point>>();
  std::shared_ptr<void> renewals_;
};

}  // namespace shoal
