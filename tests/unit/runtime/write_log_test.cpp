#include "runtime/storage/write_log.hpp"

#include "tests/unit/support.hpp"

namespace shoal {
namespace {

namespace fs = std::filesystem;

void append_versions(WriteLog& log, std::uint64_t first, std::uint64_t last) {
  for (; first <= last; ++first) {
    const std::string record = "record " + std::to_string(first) + ".";
    log.append(first, std::array{std::string_view(record)});
  }
}

bool any_file_holds(const fs::path& directory, std::string_view text) {
  return std::ranges::any_of(fs::directory_iterator(directory), [&](const auto& entry) {
    return File(entry.path(), 0).read_all().find(text) != std::string::npos;
  });
}

TEST_CASE("Erasing part of a log keeps the rest, also after an erasure that was cut short") {
  const testing::TempDirectory folder;
  const testing::TempDirectory aside;
  WriteLog::create(folder.path(), "identity");
  {
    WriteLog log(folder.path(), WriteLog::Mode::write);
    append_versions(log, 1, 10);
    WriteLog reader(folder.path(), WriteLog::Mode::read);
    fs::copy(folder.path() / "log.00000001", aside.path());
    log.erase_through(5);
    append_versions(log, 11, 20);
    reader.catch_up();
    CHECK(reader.records(1).size() == 20);
  }
  fs::copy(aside.path() / "log.00000001", folder.path());
  WriteLog(folder.path(), WriteLog::Mode::write).erase_through(8);

  const LogRows rows = WriteLog(folder.path(), WriteLog::Mode::read).records(1);
  CHECK(rows.size() == 12);
  CHECK(rows.begin()->second == "record 9.");
  CHECK_FALSE(any_file_holds(folder.path(), "record 8."));
}

TEST_CASE("A log that is truncated, even inside a frame or across files, opens and goes on") {
  const std::uint64_t kept = GENERATE(0U, 2U, 3U, 4U, 5U);
  const testing::TempDirectory folder;
  WriteLog::create(folder.path(), "identity");
  {
    WriteLog log(folder.path(), WriteLog::Mode::write);
    const std::string fills_a_file(6 * mebibyte, 'x');
    log.append(1, std::vector<std::string_view>(3, fills_a_file));
    log.append(4, std::vector<std::string_view>(3, "dropped"));
    log.note_end();
    log.truncate_after(kept);
    WriteLog(folder.path(), WriteLog::Mode::read).require_whole(0);
    append_versions(log, kept + 1, 7);
  }
  const LogRows rows = WriteLog(folder.path(), WriteLog::Mode::write).records(1);
  CHECK(rows.size() == 7);
  for (const auto& [version, record] : rows)
    CHECK(record.starts_with("record") == (version > kept));
}

}  // namespace
}  // namespace shoal
