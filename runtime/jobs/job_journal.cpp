#include "runtime/jobs/job_journal.hpp"

#include <fcntl.h>
#include <xxhash.h>
#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "runtime/core/frames.hpp"
#include "runtime/core/log.hpp"
#include "runtime/core/text.hpp"
#include "runtime/graph/schema.hpp"

namespace shoal {
namespace {

constexpr std::string_view journal_magic = "shoaljob";
constexpr std::uint64_t journal_format = 1;

struct StoredHead {
  std::array<char, 8> magic = {};
  std::uint64_t format = journal_format;
  std::uint64_t id = 0;
  std::uint64_t term = 0;
  std::uint64_t name_bytes = 0;
  std::array<char, name_bytes_max + 1> name = {};
  std::uint64_t checksum = 0;

  [[nodiscard]] std::uint64_t hash() const {
    return XXH3_64bits(this, offsetof(StoredHead, checksum));
  }
};

struct RecordHead {
  std::uint64_t bytes;
  std::uint64_t checksum;
};

template <class T>
std::span<char> bytes_of(T& value) {
  return {reinterpret_cast<char*>(&value), sizeof value};
}

std::uint64_t record_checksum(std::string_view body, std::uint64_t offset) {
  return XXH3_64bits_withSeed(body.data(), body.size(), offset);
}

}  // namespace

JobJournal::JobJournal(const std::filesystem::path& directory, Head head)
    : head_(std::move(head)),
      file_(std::make_shared<File>(directory / fmt::format("{:016x}{}", head_.id, extension),
                                   O_RDWR | O_CREAT | O_TRUNC)) {
  set_term(head_.term);
}

JobJournal::JobJournal(const std::filesystem::path& path)
    : file_(std::make_shared<File>(path, O_RDWR)) {
  StoredHead stored;
  if (file_->size() < sizeof stored) fail_damaged(path, "It is cut short");
  file_->read_at(0, bytes_of(stored));
  const bool is_ours = std::ranges::equal(stored.magic, journal_magic);
  if (is_ours && stored.format > journal_format)
    fail(Errc::unsupported, "{} is from a later release of Shoal.", printable(path.string()));
  if (!is_ours || stored.checksum != stored.hash() || stored.name_bytes > name_bytes_max)
    fail_damaged(path, "Its head fails its checksum");
  head_ = {stored.id, stored.term, {stored.name.data(), stored.name_bytes}};
  bytes_ = file_->size() - sizeof stored;
}

void JobJournal::set_term(std::uint64_t term) {
  StoredHead stored{.id = head_.id, .term = term};
  journal_magic.copy(stored.magic.data(), stored.magic.size());
  stored.name_bytes = head_.name.copy(stored.name.data(), name_bytes_max);
  stored.checksum = stored.hash();
  file_->write_at(0, chars_of(bytes_of(stored)));
  head_.term = term;
}

void JobJournal::append(const Packet<wire::NamedCall>& call) {
  std::string record(sizeof(RecordHead), '\0');
  send_frame(call, [&](std::string_view part) { record.append(part); });
  const std::string_view body = std::string_view(record).substr(sizeof(RecordHead));
  const RecordHead head{body.size(), record_checksum(body, bytes_)};
  std::memcpy(record.data(), &head, sizeof head);
  append_bytes(record);
}

void JobJournal::replay(const std::function<void(const Packet<wire::NamedCall>&)>& take) {
  std::uint64_t offset = 0;
  for (RecordHead head{}; bytes_ - offset >= sizeof head; offset += sizeof head + head.bytes) {
    file_->read_at(sizeof(StoredHead) + offset, bytes_of(head));
    if (head.bytes > std::min(bytes_ - offset - sizeof head, 2 * request_bytes_max)) break;
    const Buffer body = read(offset + sizeof head, head.bytes);
    if (record_checksum(body.chars(), offset) != head.checksum) break;
    std::string_view rest = body.chars();
    take(receive_frame<wire::NamedCall>([&](std::span<char> into) {
      expect_of_request(into.size() <= rest.size(), "journal");
      rest.remove_prefix(rest.copy(into.data(), into.size()));
    }));
  }
  if (offset == bytes_) return;
  log(LogLevel::warning,
      fmt::format("The last {} of {} are torn or damaged, so some of its job's tasks run again",
                  format_bytes(bytes_ - offset), printable(path().string())));
  cut(offset);
}

Buffer JobJournal::read(std::uint64_t offset, std::uint64_t bytes) const {
  Buffer found = Buffer::allocate(bytes);
  file_->read_at(sizeof(StoredHead) + offset, found.as<char>());
  return found;
}

void JobJournal::append_bytes(std::string_view bytes) {
  file_->write_at(sizeof(StoredHead) + bytes_, bytes);
  bytes_ += bytes.size();
}

void JobJournal::cut(std::uint64_t bytes) {
  file_->truncate(sizeof(StoredHead) + bytes);
  bytes_ = bytes;
}

}  // namespace shoal
