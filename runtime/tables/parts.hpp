#pragma once

#include <deque>
#include <memory>

#include "runtime/tables/table_source.hpp"

namespace shoal {

/// The text files that are still to be read, of which one is open at a time.
class Parts {
 public:
  /// A directory stands for the files in it. Among several files, empty ones are passed over.
  Parts(std::span<const SourceFile> sources, const LoadOptions& options, const Observer& observer);

  /// The first file that is left, or null.
  [[nodiscard]] Input* front();
  void pop();

  /// Whether the front file is in the directory that the one before it came from.
  [[nodiscard]] bool is_sibling() const { return parts_.front().is_sibling; }

 private:
  struct Part {
    SourceFile file;
    bool is_sibling = false;
  };

  const LoadOptions& options_;
  const Observer& observer_;
  std::deque<Part> parts_;
  std::unique_ptr<Input> front_;
  bool has_found_text_ = false;
};

}  // namespace shoal
