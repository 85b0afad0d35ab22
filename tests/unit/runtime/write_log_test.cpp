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

}  // namespace
}  // namespace shoal
