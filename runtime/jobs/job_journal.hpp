#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "runtime/cluster/calls.hpp"
#include "runtime/core/file.hpp"

namespace shoal {

/// The calls that have changed a named job, in a file of a server's directory. docs/storage.md has
/// the format. It is never synced: any beginning of it is a state that the job was in, so a lost
/// or damaged end costs only the tasks that then run again.
class JobJournal {
 public:
  struct Head {
    std::uint64_t id = 0;
    std::uint64_t term = 0;
    std::string name = {};
  };

  static constexpr std::string_view extension = ".job";

  /// Starts an empty one.
  JobJournal(const std::filesystem::path& directory, Head head);
  /// Opens one. Throws Errc::damaged or Errc::unsupported unless its head can be read.
  explicit JobJournal(const std::filesystem::path& path);

  [[nodiscard]] const Head& head() const { return head_; }
  [[nodiscard]] const std::filesystem::path& path() const { return file_->path(); }
  /// Sizes and offsets leave the head out.
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

  void set_term(std::uint64_t term);
  void append(const Packet<wire::NamedCall>& call);
  /// Gives each call in turn, up to the first that is not whole, where it cuts the file.
  void replay(const std::function<void(const Packet<wire::NamedCall>&)>& take);

  // For copies, which need not end where a call does.

  [[nodiscard]] Buffer read(std::uint64_t offset, std::uint64_t bytes) const;
  void append_bytes(std::string_view bytes);
  void cut(std::uint64_t bytes);

 private:
  Head head_;
  std::shared_ptr<File> file_;
  std::uint64_t bytes_ = 0;
};

}  // namespace shoal
