#pragma once

#include <functional>
#include <span>

#include "runtime/cluster/upload.hpp"

// Storing a job's result as a feature, straight from the servers that have it.

namespace shoal {

/// Has servers send the pieces of a write whose `shape`, a LoggedWrite, has no rows.
using SendResult = std::function<void(Upload& upload, const Buffer& shape)>;

/// On such a server.
void send_result_piece(const Link& link, const PieceOrder& order, const Buffer& shape,
                       const std::string& node_type, std::span<const Key> keys,
                       const ArrayView& rows, Control& control);

/// Runs a `check` that nodes exist, and says what its failure means for the result.
void require_result_nodes(const std::string& node_type, const std::function<void()>& check);

}  // namespace shoal
