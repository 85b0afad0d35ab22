#include "runtime/sampling/batch.hpp"

namespace shoal {
namespace {

std::uint64_t bytes_of(const std::vector<NamedArray>& features) {
  std::uint64_t total = 0;
  for (const NamedArray& feature : features) total += feature.values.bytes.size();
  return total;
}

}  // namespace

std::uint64_t Batch::bytes() const {
  std::uint64_t total = link_sources.size() + link_destinations.size();
  for (const BatchNodes& type : nodes) {
    total += type.keys.size() + type.trees.size() + type.string_ids.bytes.size() +
             bytes_of(type.features);
  }
  for (const BatchEdges& type : edges) {
    total += type.index.size() + type.ids.size() + type.weights.size() + type.times.size() +
             bytes_of(type.features);
  }
  return total;
}

}  // namespace shoal
