#include "runtime/tables/parts.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/core/error.hpp"
#include "runtime/formats/records.hpp"

namespace shoal {
namespace {

namespace fs = std::filesystem;

/// With part-2 before part-10.
std::vector<fs::path> files_in(const fs::path& directory) {
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory)) {
    const std::string name = lowercase(entry.path().filename().string());
    if (name.starts_with('_') || name.starts_with('.') || name.starts_with("readme")) continue;
    if (entry.is_directory()) {
      fail(Errc::bad_format,
           "{} is a directory, but a directory of parts holds only files. Name those to load.",
           printable(entry.path().string()));
    }
    files.push_back(entry.path());
  }
  // KONECT keeps the edges in out.NAME, beside a description in meta.NAME.
  const auto is_out = [](const fs::path& file) { return file.stem() == "out"; };
  if (std::ranges::count(files, "meta", &fs::path::stem) > 0 && std::ranges::any_of(files, is_out))
    std::erase_if(files, std::not_fn(is_out));
  if (files.empty())
    fail(Errc::bad_format, "{} holds no files to load.", printable(directory.string()));
  std::ranges::sort(files, [](const fs::path& a, const fs::path& b) {
    return strverscmp(a.c_str(), b.c_str()) < 0;
  });
  return files;
}

}  // namespace

Parts::Parts(std::span<const SourceFile> sources, const LoadOptions& options,
             const Observer& observer)
    : options_(options), observer_(observer) {
  for (const SourceFile& source : sources) {
    if (!is_directory(source.path)) {
      parts_.push_back({source});
      continue;
    }
    const std::vector files = files_in(source.path);
    for (const fs::path& file : files) parts_.push_back({file, &file != files.data()});
  }
}

Input* Parts::front() {
  while (!front_ && !parts_.empty()) {
    front_ = std::make_unique<Input>(parts_.front().file, observer_);
    front_->decode_from(options_.encoding);
    if (front_->peek(1).empty() && (has_found_text_ || parts_.size() > 1)) {
      const bool was_sibling = is_sibling();
      pop();
      if (!parts_.empty() && !was_sibling) parts_.front().is_sibling = false;
    } else {
      expect_text(*front_);
      has_found_text_ = true;
    }
  }
  return front_.get();
}

void Parts::pop() {
  front_.reset();
  parts_.pop_front();
}

}  // namespace shoal
