#include "runtime/jobs/result_pieces.hpp"

#include <utility>

#include "runtime/storage/write_codec.hpp"
#include "runtime/writes/write_builder.hpp"
#include "runtime/writes/write_check.hpp"

namespace shoal {

void send_result_piece(const Link& link, const PieceOrder& order, const Buffer& shape,
                       std::span<const Key> keys, const ArrayView& rows, Control& control) {
  const Partitioner partitioner(link.layout().partitions);
  const Write empty = decode_write(shape.chars());
  check_piece(empty, partitioner);
  expect_of_request(
      empty.nodes.size() == 1 && empty.schema.node_types[0].features.items.size() == 1, "write");
  WriteBuilder piece(empty.schema, partitioner);
  piece.set_node_feature(0, empty.schema.node_types[0].features.items[0].name, keys, rows);
  if (empty.nodes[0].only_updates) piece.only_update(0);
  send_ordered_piece(link, order, std::move(piece).finish(), control);
}

void require_result_nodes(const std::function<void()>& check) try {
  check();
} catch (const Error& error) {
  if (error.code() != Errc::unknown_node) throw;
  fail(
      Errc::unknown_node,
      "A node of the result does not exist, or was removed while the job ran. Nothing was stored.");
}

}  // namespace shoal
