#include "runtime/sampling/listing.hpp"

namespace shoal {

Buffer list_nodes(const Snapshot& snapshot, const NodesQuery& query, Control& control) {
  const std::size_t type = snapshot.schema().node_type(query.node_type);
  if (query.step == 0) fail(Errc::invalid_argument, "The step must be at least 1.");
  const std::uint64_t total = snapshot.node_totals(type).count;
  const std::uint64_t count =
      query.start >= total ? 0 : std::min(query.size, (total - query.start - 1) / query.step + 1);
  Buffer listed = Buffer::of<Key>(count);
  std::uint64_t done = 0;
  std::uint64_t partition_start = 0;
  const auto position = [&] { return query.start + done * query.step - partition_start; };
  for (const auto& partition : snapshot.partitions()) {
    control.checkpoint();
    const KeyIndex& index = partition->nodes[type].index;
    if (done < count && position() < index.count) {
      const auto keys = index.sorted_keys(snapshot.partitioner());
      for (; done < count && position() < keys.size(); ++done) {
        listed.as<Key>()[done] = keys[position()];
      }
    }
    partition_start += index.count;
  }
  return listed;
}

}  // namespace shoal
