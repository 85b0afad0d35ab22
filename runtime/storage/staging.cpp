#include "runtime/storage/staging.hpp"

#include <mutex>

#include "runtime/graph/merge.hpp"

namespace shoal {

std::shared_ptr<const Partition> Staging::stage(const Partition& before, std::uint32_t number,
                                                CoreBudget& cores) const {
  if (writer == nullptr) {
    const std::size_t kept = frozen ? frozen->partitions()[number]->overlays.size() : 0;
    return std::make_shared<Partition>(prepared.apply(before, number, kept, control));
  }
  const std::scoped_lock core(cores);
  auto next = std::make_shared<Partition>(flatten(prepared.apply(before, number, 0, control),
                                                  prepared.schema(), prepared.partitioner()));
  store_columns(*next, retired, *writer, control);
  control.finish_step();
  return next;
}

}  // namespace shoal
