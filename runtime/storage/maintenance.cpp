#include "runtime/storage/maintenance.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <map>

#include "runtime/core/file.hpp"
#include "runtime/core/replacement.hpp"
#include "runtime/storage/placement.hpp"
#include "runtime/storage/store.hpp"

namespace shoal {

namespace fs = std::filesystem;

std::uint64_t check_snapshot(const Snapshot& snapshot, const Observer& observer) {
  std::set<const Extent*> seen;
  std::map<fs::path, std::string> damage;
  std::uint64_t bytes = 0;
  std::uint64_t done = 0;
  for (const auto& partition : snapshot.partitions()) {
    observer.progress("Checking", done++, snapshot.partitions().size());
    for_each_column(*partition, [&](const Column& column) {
      const Extent& known = *column.extent();
      if (!seen.insert(&known).second) return;
      observer.poll();
      bytes += known.size();
      try {
        column.verify_again();
      } catch (const Error& error) {
        damage.emplace(known.segment()->path, error.what());
      }
    });
  }
  if (damage.empty()) return bytes;
  std::vector<std::string> messages;
  messages.reserve(damage.size());
  for (const auto& [path, message] : damage) messages.push_back(message);
  fail(Errc::damaged, "{}", fmt::join(messages, "\n"));
}

void backup(const BackupSource& source, const fs::path& target, const Observer& observer) {
  create_directory_atomically(target, [&](const fs::path& directory) {
    const auto store = open_directory(directory, source.partitions);
    const auto writer = store->begin_segment();
    Control control;
    Snapshot::Partitions copies;
    for (std::uint32_t number = 0; number < source.partitions; ++number) {
      observer.poll();
      observer.progress("Copying", number, source.partitions);
      copies.push_back(copy_columns(source.partition(number), *writer, control));
    }
    writer->finish();
    store->commit(std::make_shared<Snapshot>(source.version, source.schema, copies));
  });
}

}  // namespace shoal
