#pragma once

#include <cstdint>
#include <functional>
#include <random>
#include <stdexcept>
#include <utility>
#include <vector>

namespace shoal::testing {

struct Violation : std::logic_error {
  using logic_error::logic_error;
};

inline void demand(bool holds, const char* promise) {
  if (!holds) throw Violation(promise);
}

/// Messages wait in one pool, and leave it in any order, or never.
class Network {
 public:
  struct Packet {
    std::function<void()> arrive;
    std::function<void()> on_lost = {};
    std::uint64_t due = 0;
  };

  explicit Network(std::uint64_t seed) : random_(seed) {}

  bool chance(double probability) {
    return static_cast<double>(random_() >> 11) * 0x1p-53 < probability;
  }
  std::uint32_t below(std::size_t bound) { return static_cast<std::uint32_t>(random_() % bound); }
  std::uint64_t fresh_id() { return ++ids_; }

  void send(Packet packet) {
    if (chance(loss / 2)) packet.due = std::max(packet.due, now + below(600));
    pool_.push_back(std::move(packet));
  }

  /// False if there is nothing to deliver.
  bool deliver() {
    if (pool_.empty()) return false;
    std::swap(pool_[below(pool_.size())], pool_.back());
    if (pool_.back().due > now) return true;
    const Packet packet = std::move(pool_.back());
    pool_.pop_back();
    const auto& outcome = chance(loss) ? packet.on_lost : packet.arrive;
    if (outcome) outcome();
    return true;
  }

  double loss = 0;
  std::uint64_t now = 0;

 private:
  std::mt19937_64 random_;
  std::vector<Packet> pool_;
  std::uint64_t ids_ = 100;
};

}  // namespace shoal::testing
