#include "runtime/resources/lease_manager.hpp"

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "runtime/core/log.hpp"
#include "runtime/core/replacement.hpp"
#include "runtime/core/text.hpp"

namespace shoal {
namespace {

constexpr int book_version = 1;

Error lost() {
  return {Errc::lease_lost,
          "The lease has ended, because it was not renewed in time. Others may now hold its "
          "resources."};
}

}  // namespace

LeaseManager::LeaseManager(Scheduler scheduler, std::filesystem::path book)
    : scheduler_(std::move(scheduler)), book_(std::move(book)) {
  if (!book_.empty() && exists(book_)) read_book();
}

void LeaseManager::read_book() try {
  const auto book = nlohmann::json::parse(File(book_, O_RDONLY).read_all());
  if (book.at("version") != book_version) {
    fail(Errc::unsupported, "{} is from a later release of Shoal. Run that release.",
         printable(book_.string()));
  }
  for (const auto& entry : book.at("leases")) {
    Lease lease{entry.at("id"), entry.at("job"), entry.at("holder")};
    lease.need = ResourceVector(entry.at("need").get<ResourceVector::Amounts>());
    lease.is_granted = true;
    lease.devices = entry.at("devices");
    // Its holder has to find the server again first.
    constexpr Seconds grace(2);
    callers_[lease.id] = {Seconds(entry.at("seconds").get<double>()), grace};
    scheduler_.add(std::move(lease));
  }
} catch (const nlohmann::json::exception&) {
  fail(Errc::damaged, "{} is damaged. Once nothing uses the server's devices, delete it.",
       printable(book_.string()));
}

void LeaseManager::write_book() const {
  if (book_.empty()) return;
  auto leases = nlohmann::json::array();
  for (const auto& [id, caller] : callers_) {
    const Lease* lease = scheduler_.find(id);
    if (!caller.lifetime || lease == nullptr || !lease->is_granted) continue;
    leases.push_back({{"id", id},
                      {"job", printable(lease->job)},
                      {"holder", printable(lease->holder)},
                      {"need", lease->need.amounts()},
                      {"devices", lease->devices},
                      {"seconds", caller.lifetime->count()}});
  }
  if (leases.empty()) return void(std::filesystem::remove(book_));
  Replacement file(book_);
  file.write(nlohmann::json{{"version", book_version}, {"leases", leases}}.dump());
  file.prepare();
  file.commit();
}

void LeaseManager::acquire(Lease lease, std::optional<Seconds> lifetime, Answer answer) {
  const std::uint64_t id = lease.id;
  if (const Lease* known = scheduler_.find(id)) {
    if (known->is_granted) return renew(id, answer);
    if (const Answer earlier = std::move(callers_.at(id).answer)) earlier({*known});
  } else {
    try {
      scheduler_.add(std::move(lease));
    } catch (const Error& error) {
      return answer({{}, error});
    }
  }
  callers_[id] = {lifetime, now_, now_, std::move(answer)};
  settle();
}

void LeaseManager::renew(std::uint64_t id, const Answer& answer) {
  const Lease* lease = scheduler_.find(id);
  if (lease == nullptr || callers_.at(id).is_released) return answer({{}, lost()});
  callers_.at(id).heard_at = now_;
  answer({*lease});
}

void LeaseManager::pin(std::uint64_t id, bool is_pinned) {
  if (!callers_.contains(id)) return;
  Caller& caller = callers_.at(id);
  caller.pins += is_pinned ? 1 : -1;
  if (caller.is_released) release(id);
}

void LeaseManager::release(std::uint64_t id) {
  if (callers_.contains(id) && callers_.at(id).pins > 0) {
    callers_.at(id).is_released = true;
    return;
  }
  auto caller = callers_.extract(id);
  if (!caller) return;
  scheduler_.release(id);
  if (caller.mapped().answer) caller.mapped().answer({{}, lost()});
  try {
    if (caller.mapped().lifetime) write_book();
  } catch (...) {
    log(LogLevel::warning,
        current_error().describe());  // After a restart, the lease would merely expire.
  }
  settle();
}

void LeaseManager::update(const DeviceState& device) {
  scheduler_.update(device);
  settle();
}

void LeaseManager::update(PeerSurvey peer) {
  peers_[peer.rank] = {std::move(peer.survey), now_};
  count_peers();
}

void LeaseManager::count_peers() {
  JobShares shares;
  for (const auto& [rank, peer] : peers_) shares.add(peer.first.capacity, peer.first.leases);
  scheduler_.set_elsewhere(std::move(shares));
  settle();
}

void LeaseManager::settle() {
  std::vector<std::uint64_t> refused;
  for (Scheduler::Decision& decision : scheduler_.settle()) {
    Caller& caller = callers_.at(decision.lease.id);
    try {
      if (!decision.refusal && caller.lifetime) write_book();
    } catch (...) {
      decision.refusal = current_error();
    }
    if (decision.refusal) refused.push_back(decision.lease.id);
    if (const Answer answer = std::exchange(caller.answer, {})) answer(std::move(decision));
  }
  for (const std::uint64_t id : refused) release(id);
}

void LeaseManager::pass_time(Seconds now) {
  constexpr Seconds patience(0.5);
  constexpr Seconds survey_lifetime(2);
  now_ = now;
  const auto is_stale = [&](const auto& peer) {
    return now - peer.second.second > survey_lifetime;
  };
  if (std::erase_if(peers_, is_stale) > 0) count_peers();
  std::vector<std::uint64_t> expired;
  for (auto& [id, caller] : callers_) {
    if (!caller.lifetime) continue;
    if (caller.answer && now - caller.asked_at >= patience) {
      renew(id, std::exchange(caller.answer, {}));
    } else if (!caller.answer && now - caller.heard_at > *caller.lifetime) {
      expired.push_back(id);
    }
  }
  for (const std::uint64_t id : expired) release(id);
}

}  // namespace shoal
