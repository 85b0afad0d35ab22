#include "runtime/matrix/merge_codec.hpp"

#include "runtime/core/wire.hpp"

namespace shoal {

Packet<wire::MergeStep> encode_step(MergeStep step) {
  Packet<wire::MergeStep> packet{Message<wire::MergeStep>::build([&](wire::MergeStep::Builder all) {
    all.setUntil(step.until);
    write_each(step.pieces, all.initPieces(list_size(step.pieces)),
               [](const Piece& piece, auto out) {
                 const Piece::Head& head = piece.head;
                 out.setTile(head.tile);
                 out.setSource(head.source);
                 out.setSequence(head.sequence);
                 out.setRow(head.window.row);
                 out.setColumn(head.window.column);
                 out.setRows(head.window.rows);
                 out.setColumns(head.window.columns);
                 out.setCells(head.cells);
                 out.setForm(static_cast<std::uint8_t>(head.form));
                 out.setIsReference(head.is_reference);
               });
  })};
  packet.columns.reserve(step.pieces.size());
  for (Piece& piece : step.pieces) packet.columns.push_back(std::move(piece.bytes));
  return packet;
}

MergeStep decode_step(Packet<wire::MergeStep> packet) {
  return packet.message.read([&](wire::MergeStep::Reader all) {
    std::size_t column = 0;
    const auto read = [&](wire::MergeStep::Piece::Reader in) {
      Buffer& bytes = packet.columns.at(column++);
      const Piece::Head head{in.getTile(),
                             in.getSource(),
                             in.getSequence(),
                             {in.getRow(), in.getColumn(), in.getRows(), in.getColumns()},
                             in.getCells(),
                             bytes.size(),
                             static_cast<MatrixBlock::Form>(in.getForm()),
                             in.getIsReference()};
      return Piece{head, std::move(bytes)};
    };
    return MergeStep{read_each(all.getPieces(), read), all.getUntil()};
  });
}

Packet<wire::MergedTiles> encode_tiles(MergedTiles merged) {
  Packet<wire::MergedTiles> packet{Message<wire::MergedTiles>::build([&](auto all) {
    all.setReached(merged.reached);
    all.setStagedBytes(merged.staged_bytes);
    write_each(merged.tiles, all.initTiles(list_size(merged.tiles)),
               [](const auto& tile, auto out) {
                 out.setNumber(tile.number);
                 out.setNonzeros(tile.nonzeros);
               });
  })};
  for (MergedTile& tile : merged.tiles) packet.columns.push_back(std::move(tile.bytes));
  return packet;
}

MergedTiles decode_tiles(Packet<wire::MergedTiles> packet) {
  return packet.message.read([&](wire::MergedTiles::Reader all) {
    std::size_t column = 0;
    const auto read = [&](wire::MergedTiles::Tile::Reader in) {
      return MergedTile{in.getNumber(), in.getNonzeros(), std::move(packet.columns.at(column++))};
    };
    return MergedTiles{read_each(all.getTiles(), read), all.getReached(), all.getStagedBytes()};
  });
}

}  // namespace shoal
