#pragma once

#include "actors/interfaces.hpp"
#include "runtime/core/buffer_pool.hpp"
#include "runtime/core/core_budget.hpp"
#include "runtime/sampling/read_codec.hpp"
#include "runtime/sampling/sample_cache.hpp"

namespace shoal {

/// The reader actors of one server. Each has a thread of its own, because a page of a mapped
/// file may have to come from disk. Copies share the readers. Thread-safe.
class ReaderPool {
 public:
  ReaderPool(caf::actor_system& system, std::size_t readers, const BufferPool& buffers,
             const std::shared_ptr<CoreBudget>& cores,
             const std::shared_ptr<DiskCache>& disk_cache);

  /// The least busy reader, and the request to send to it.
  [[nodiscard]] auto address(const auto& query, ReadContext context) const {
    auto message = encode(query, context.view->version());
    const Member& member = least_busy();
    context.claim = member.claims;
    return std::pair(member.actor, Envelope{std::move(message), std::move(context)});
  }

  /// Gives a call to the least busy reader.
  void hand(Call call) const;

  [[nodiscard]] std::size_t size() const { return members_->size(); }
  [[nodiscard]] SampleCache& sample_cache() const { return *cache_; }

  void dismiss_all() const;

 private:
  struct Member {
    ReaderActor actor;
    std::shared_ptr<void> claims;  // Its use count rises with the reader's unanswered requests.
  };

  [[nodiscard]] const Member& least_busy() const;

  std::shared_ptr<SampleCache> cache_ = std::make_shared<SampleCache>();
  std::shared_ptr<std::vector<Member>> members_;
};

}  // namespace shoal
