#include "runtime/formats/input.hpp"

#include <utility>

#include <archive.h>
#include <archive_entry.h>

#include "runtime/core/error.hpp"
#include "runtime/core/text.hpp"
#include "runtime/formats/decoder.hpp"
#include "runtime/formats/gunzip_reader.hpp"

namespace shoal {

struct Input::Unpacker {
  const Observer& observer;
  GunzipReader file;
  std::string name;
  std::exception_ptr failure;  // Of `file`, kept from unwinding through libarchive.
  std::unique_ptr<archive, decltype(&archive_read_free)> reader{archive_read_new(),
                                                                archive_read_free};

  Unpacker(const std::filesystem::path& path, const Observer& watcher)
      : observer(watcher), file(path, watcher), name(file.name()) {
    for (const auto support :
         {archive_read_support_filter_bzip2, archive_read_support_filter_xz,
          archive_read_support_filter_zstd, archive_read_support_filter_lz4,
          archive_read_support_format_zip, archive_read_support_format_tar,
          archive_read_support_format_raw, archive_read_support_format_empty}) {
      support(reader.get());
    }
    check(archive_read_open(reader.get(), this, nullptr, read_block, nullptr));
  }

  static la_ssize_t read_block(archive* /*reader*/, void* self, const void** data) {
    auto& unpacker = *static_cast<Unpacker*>(self);
    if (unpacker.failure) return -1;
    try {
      const std::string_view bytes = unpacker.file.next();
      *data = bytes.data();
      return static_cast<la_ssize_t>(bytes.size());
    } catch (...) {
      unpacker.failure = std::current_exception();
      return -1;
    }
  }

  void check(la_ssize_t status) const {
    if (failure) std::rethrow_exception(failure);
    if (status < 0) fail_unpacking(name, archive_error_string(reader.get()));
  }

  /// Moves to the next file of the archive. A plain or compressed file is an archive of one.
  [[nodiscard]] bool next_file() const {
    for (archive_entry* entry = nullptr;;) {
      const int status = archive_read_next_header(reader.get(), &entry);
      check(status == ARCHIVE_WARN ? 0 : status);
      if (status == ARCHIVE_EOF) return false;
      const char* path = archive_entry_pathname(entry);
      const std::string_view inner = path != nullptr ? path : "";
      if (inner == "[Content_Types].xml" || inner.starts_with("docProps/") ||
          inner.starts_with("xl/") || inner.starts_with("_rels/") || inner == "mimetype") {
        fail(Errc::bad_format,
             "{} is a spreadsheet or a document. Save it as CSV, or name the unpacked spreadsheet "
             "itself to `shoal load`.",
             name);
      }
      if (archive_entry_filetype(entry) == AE_IFREG && !inner.starts_with("__MACOSX/")) return true;
    }
  }

  std::size_t read(char* into, std::size_t bytes) const {
    observer.poll();
    const la_ssize_t count = archive_read_data(reader.get(), into, bytes);
    check(count);
    if (count == 0 && next_file()) {
      fail(Errc::bad_format,
           "{} holds several files. Unpack it, and name the directory or the files.", name);
    }
    return static_cast<std::size_t>(count);
  }
};

Input::Input(const SourceFile& file, const Observer& observer)
    : unpacker_(std::make_unique<Unpacker>(file.path, observer)),
      name_(file.original.empty() ? unpacker_->name : printable(file.original.string())),
      is_sheet_(file.is_sheet) {
  ended_ = !unpacker_->next_file();
}

Input::~Input() = default;

void Input::decode_from(const std::string& encoding) {
  if (encoding.empty()) return;
  decoder_ = std::make_unique<Decoder>(encoding, name_);
  const std::string bytes = std::exchange(buffer_, {});
  decoder_->decode(std::string_view(bytes).substr(std::exchange(start_, 0)), ended_, buffer_);
}

std::string_view Input::peek(std::size_t bytes) {
  constexpr std::size_t read_bytes = std::size_t{256} << 10;
  while (buffer_.size() - start_ < bytes && !ended_) {
    buffer_.erase(0, start_);
    start_ = 0;
    const std::size_t kept = buffer_.size();
    buffer_.resize(kept + read_bytes);
    const std::size_t count = unpacker_->read(buffer_.data() + kept, read_bytes);
    buffer_.resize(kept + count);
    ended_ = count == 0;
    if (!decoder_) continue;
    const std::string undecoded = buffer_.substr(kept);
    buffer_.resize(kept);
    decoder_->decode(undecoded, ended_, buffer_);
  }
  return std::string_view(buffer_).substr(start_);
}

}  // namespace shoal
