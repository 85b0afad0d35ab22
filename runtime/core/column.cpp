#include "runtime/core/column.hpp"

#include "runtime/core/mapped_reads.hpp"

namespace shoal {

Column::Column(std::shared_ptr<const std::byte> bytes, std::size_t size) {
  if (size == 0) return;
  // In one allocation, because a small write makes hundreds of columns.
  struct Alone {
    Segment segment;
    Extent extent;

    explicit Alone(Segment own)
        : segment(std::move(own)), extent({std::shared_ptr<void>(), &segment}, 0, segment.size) {}
  };
  const auto alone = std::make_shared<Alone>(Segment{.size = size, .bytes = std::move(bytes)});
  extent_ = {alone, &alone->extent};
}

Column Column::unverified() const {
  if (!extent_ || extent_->segment()->path.empty()) return *this;
  return Column(std::make_shared<Extent>(extent_->segment(), extent_->offset(), extent_->size(),
                                         File::Access::bulk));
}

void Column::verify_again() const {
  const Column copy = unverified();
  guard_mapped_reads([&] { std::ignore = copy.all<std::byte>(); });
}

}  // namespace shoal
