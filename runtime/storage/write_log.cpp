#include "runtime/storage/write_log.hpp"

#include <absl/strings/numbers.h>
#include <fcntl.h>
#include <xxhash.h>

#include <cstring>

#include "runtime/core/error.hpp"

namespace shoal {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view head_name = "log.head";
constexpr std::string_view next_log_name = "log.next";
constexpr std::uint64_t file_bytes_max = 16 * mebibyte;

/// The server's identity follows it.
struct HeadStart {
  std::uint64_t checksum = 0;
  std::uint64_t end = 0;

  [[nodiscard]] std::uint64_t due_checksum(std::string_view identity) const {
    return XXH3_64bits_withSeed(identity.data(), identity.size(), end);
  }
};

void write_head(const fs::path& directory, std::string_view identity, std::uint64_t end) {
  HeadStart head{0, end};
  head.checksum = head.due_checksum(identity);
  const File next(directory / next_log_name, O_WRONLY | O_CREAT | O_TRUNC);
  next.write(std::string(chars_of(std::span(&head, 1))).append(identity));
  next.sync();
  rename_file(next.path(), directory / head_name);
  sync_directory(directory);
}

std::map<std::uint64_t, fs::path> list_files(const fs::path& directory) {
  std::map<std::uint64_t, fs::path> found;
  for (const auto& entry : fs::directory_iterator(directory)) {
    const std::string name = entry.path().filename();
    std::uint64_t number = 0;
    if (name.starts_with("log.") && absl::SimpleAtoi(name.substr(4), &number))
      found[number] = entry.path();
  }
  return found;
}

}  // namespace

WriteLog::WriteLog(fs::path directory, Mode mode)
    : directory_(std::move(directory)), flags_(mode == Mode::read ? O_RDONLY : O_RDWR) {
  read_head();
  catch_up();
  if (mode == Mode::read) return;
  remove_file(directory_ / next_log_name);
  if (!files_.empty()) files_.rbegin()->second.recover();
}

void WriteLog::create(const fs::path& directory, std::string_view identity) {
  for (const auto& [number, path] : list_files(directory)) remove_file(path);
  write_head(directory, identity, 0);
}

bool WriteLog::is_head_file(const fs::path& path) {
  return path.filename() == head_name || path.filename() == next_log_name;
}

fs::path WriteLog::path_of(std::uint64_t number) const {
  return directory_ / fmt::format("log.{:08}", number);
}

void WriteLog::read_head() {
  const fs::path path = directory_ / head_name;
  if (!exists(path)) fail_damaged(path, "it is missing");
  const std::string bytes = File(path, O_RDONLY).read_all();
  HeadStart head;
  identity_ = bytes.substr(bytes.copy(reinterpret_cast<char*>(&head), sizeof head));
  if (head.checksum != head.due_checksum(identity_)) fail_damaged(path, "it fails its checksum");
  noted_end_ = head.end;
}

bool WriteLog::open_new_files() {
  const auto listed = list_files(directory_);
  // Only now, because a file is finished before the next one is made.
  if (!files_.empty()) files_.rbegin()->second.scan();
  try {
    for (const auto& [number, path] : listed) {
      if (files_.empty() || number > files_.rbegin()->first)
        files_.try_emplace(number, path, number, flags_).first->second.scan();
    }
  } catch (const Error& error) {
    if (error.code() != Errc::not_found || list_files(directory_) == listed) throw;
    return false;
  }
  return true;
}

void WriteLog::catch_up() {
  while (!open_new_files()) {
  }
}

void WriteLog::set_identity(std::string_view identity) {
  const std::uint64_t end = std::max(noted_end_, last());
  write_head(directory_, identity, end);
  identity_ = identity;
  noted_end_ = end;
}

void WriteLog::note_end() noexcept try {
  if (last() > noted_end_) set_identity(std::string(identity_));
} catch (...) {  // NOLINT(bugprone-empty-catch): the log is whole without it.
}

void WriteLog::append(std::uint64_t first, std::span<const std::string_view> records) {
  if (files_.empty() || files_.rbegin()->second.bytes() >= file_bytes_max) {
    const auto file = files_.try_emplace(first, path_of(first), first, O_RDWR | O_CREAT).first;
    try {
      sync_directory(directory_);
    } catch (const Error&) {
      files_.erase(file);
      throw;
    }
  }
  LogFile& file = files_.rbegin()->second;
  const bool is_new = file.bytes() == 0;
  file.append(first, records);
  if (is_new) note_end();
}

LogRows WriteLog::records(std::uint64_t first, std::uint64_t last, std::uint64_t bytes_max) const {
  LogRows rows;
  auto bytes_left = static_cast<std::int64_t>(bytes_max);
  for (const auto& [number, file] : files_) file.read(first, last, rows, bytes_left);
  return rows;
}

std::uint64_t WriteLog::last() const {
  std::uint64_t version = 0;
  for (const auto& [number, file] : files_) version = std::max(version, file.last());
  return version;
}

void WriteLog::require_whole(std::uint64_t checkpoint) const {
  const std::uint64_t end = std::max(checkpoint, last());
  if (end >= noted_end_) return;
  fail_damaged(directory_, fmt::format("its log ends at version {}, but once reached version {}",
                                       end, noted_end_));
}

void WriteLog::cut_through(std::uint64_t version) {
  while (!files_.empty() && files_.begin()->second.last() <= version) {
    remove_file(path_of(files_.begin()->first));
    files_.erase(files_.begin());
  }
}

void WriteLog::erase_through(std::uint64_t version) {
  cut_through(version);
  // There are several such files if an earlier call was cut short.
  std::vector<std::uint64_t> older;
  std::uint64_t last = 0;
  for (const auto& [number, file] : files_) {
    if (file.last() == 0 || file.first() > version) continue;
    older.push_back(number);
    last = std::max(last, file.last());
  }
  if (last > version && !files_.contains(version + 1)) start_file(version + 1, version + 1, last);
  for (const std::uint64_t number : older) {
    remove_file(path_of(number));
    files_.erase(number);
  }
  sync_directory(directory_);
}

void WriteLog::truncate_after(std::uint64_t version) {
  // The head goes first, or the shorter log would look damaged.
  if (noted_end_ > version) write_head(directory_, identity_, noted_end_ = version);
  while (last() > version) {
    const auto& [number, file] = *files_.rbegin();
    if (file.last() != 0 && file.first() <= version) {
      start_file(number, file.first(), version);
    } else {
      remove_file(path_of(number));
      files_.erase(std::prev(files_.end()));
      sync_directory(directory_);
    }
  }
}

void WriteLog::start_file(std::uint64_t number, std::uint64_t first, std::uint64_t last) {
  const LogRows rows = records(first, last);
  std::vector<std::string_view> copies;
  for (const auto& [version, record] : rows) copies.emplace_back(record);
  try {
    LogFile(directory_ / next_log_name, number, O_RDWR | O_CREAT | O_TRUNC).append(first, copies);
    rename_file(directory_ / next_log_name, path_of(number));
  } catch (const Error& error) {
    throw Error(Errc::io_error, error.what());  // Nothing is in doubt.
  }
  try {
    sync_directory(directory_);
    files_.erase(number);
    files_.try_emplace(number, path_of(number), number, flags_).first->second.scan();
  } catch (const Error& error) {
    throw Error(Errc::outcome_unknown, error.what());
  }
}

}  // namespace shoal
