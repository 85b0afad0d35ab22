#pragma once

#include <vector>

#include "runtime/graph/staging_area.hpp"

namespace shoal {

/// Values that wait for the end of a load, on disk once its budget is spent.
template <class T>
class StagedColumn {
 public:
  explicit StagedColumn(StagingArea& area) : area_(&area) {}

  void push_back(T value) {
    last_.push_back(value);
    if (last_.size() < chunk_values) return;
    chunks_.push_back(area_->keep(std::as_bytes(std::span(last_))));
    last_.clear();
  }

  [[nodiscard]] T operator[](std::size_t i) const {
    const std::size_t chunk = i / chunk_values;
    return chunk < chunks_.size() ? chunks_[chunk].template as<T>()[i % chunk_values]
                                  : last_[i % chunk_values];
  }

 private:
  static constexpr std::size_t chunk_values = std::size_t{1} << 14;

  StagingArea* area_;
  std::vector<Buffer> chunks_;
  std::vector<T> last_;
};

}  // namespace shoal
