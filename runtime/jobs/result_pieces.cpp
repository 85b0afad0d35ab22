#include "runtime/jobs/result_pieces.hpp"

#include <utility>

#include "runtime/storage/write_codec.hpp"
#include "runtime/writes/write_builder.hpp"
#include "runtime/writes/write_check.hpp"

namespace shoal {

void send_result_piece(const Link& link, const PieceOrder& order, const Buffer& shape,
                       const std::string& node_type, std::span<const Key> keys,
                       const ArrayView& rows, Control& control) {
  const Partitioner partitioner(link.layout().partitions);
  const Write empty = decode_write(shape.chars());
  check_piece(empty, partitioner);
  const std::size_t own = empty.schema.node_type(node_type);
  WriteBuilder piece(empty.schema, partitioner);
  // Every piece has the types of the whole write.
  for (std::size_t type = 0; type < empty.nodes.size(); ++type) {
    const auto& features = empty.schema.node_types[type].features.items;
    expect_of_request(features.size() == 1, "write");
    piece.set_node_feature(type, features[0].name, type == own ? keys : keys.first(0),
                           type == own ? rows : ArrayView(features[0].type, 0, nullptr));
    if (empty.nodes[type].only_updates) piece.only_update(type);
  }
  send_ordered_piece(link, order, std::move(piece).finish(), control);
}

void require_result_nodes(const std::string& node_type, const std::function<void()>& check) try {
  check();
} catch (const Error& error) {
  if (error.code() != Errc::unknown_node) throw;
  fail(Errc::unknown_node,
       "A node of type {} in the result does not exist, or was removed while the job ran. Nothing "
       "was stored.",
       quote(node_type));
}

}  // namespace shoal
