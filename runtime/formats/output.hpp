#pragma once

#include <fcntl.h>

#include <string>

#include "runtime/core/file.hpp"

namespace shoal {

/// A new file, written from start to end.
class Output {
 public:
  explicit Output(const std::filesystem::path& path) : file_(path, O_WRONLY | O_CREAT | O_EXCL) {}

  Output& operator<<(std::string_view bytes) {
    constexpr std::size_t buffered_max = std::size_t{1} << 20;
    buffered_ += bytes;
    if (buffered_.size() >= buffered_max) flush();
    return *this;
  }

  /// Makes the file complete and durable.
  void finish() {
    flush();
    file_.sync();
  }

 private:
  void flush() {
    file_.write(buffered_);
    buffered_.clear();
  }

  File file_;
  std::string buffered_;
};

}  // namespace shoal
