#pragma once

#include <filesystem>

#include "runtime/storage/manifest.hpp"
#include "runtime/storage/write_log.hpp"

namespace shoal {

/// The newest version in the directory of a graph on one server, in any format. It takes no lock
/// and writes nothing, so it works beside a writer and without write permission.
[[nodiscard]] SnapshotPtr read_graph(const std::filesystem::path& directory);

/// The manifest's version, with the later rows of its log applied. None of them is a bulk write.
[[nodiscard]] SnapshotPtr replay(const Manifest& manifest, const WriteLog::Rows& rows,
                                 const std::filesystem::path& log);

/// Throws Errc::wrong_cluster if a directory has only a share of its graph.
void require_whole_graph(std::uint32_t servers, const std::filesystem::path& directory);

}  // namespace shoal
