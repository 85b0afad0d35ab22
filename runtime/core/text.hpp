#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace shoal {

[[nodiscard]] bool is_utf8(std::string_view text);

/// `text` with control characters and invalid UTF-8 escaped, so that it is safe on a terminal.
[[nodiscard]] std::string printable(std::string_view text);

/// A user's value for an error message: printable, in quotes, and cut short if long.
[[nodiscard]] std::string quote(std::string_view text);

/// The first few of `names`, quoted and separated by commas, or "none".
[[nodiscard]] std::string quote_list(const std::vector<std::string>& names);

/// The place of `name` among `names`. Throws Errc::invalid_argument, which starts with `what`.
[[nodiscard]] std::size_t choose(std::string_view what, std::string_view name,
                                 std::span<const std::string_view> names);

/// ASCII letters in lower case.
[[nodiscard]] std::string lowercase(std::string_view text);

/// 1234567 as "1,234,567".
[[nodiscard]] std::string with_commas(std::uint64_t number);

/// Such as "1 edge" or "1,234 edges".
[[nodiscard]] std::string counted(std::uint64_t count, std::string_view noun);

/// 1536 as "1.5 KiB".
[[nodiscard]] std::string format_bytes(std::uint64_t bytes);

/// Strings stored back to back, in the layout of a string Array.
class StringList {
 public:
  void push_back(std::string_view text) {
    bytes_.append(text);
    offsets_.push_back(bytes_.size());
  }
  [[nodiscard]] std::size_t size() const { return offsets_.size() - 1; }
  [[nodiscard]] std::string_view operator[](std::size_t i) const {
    return {bytes_.data() + offsets_[i], offsets_[i + 1] - offsets_[i]};
  }
  [[nodiscard]] const std::string& bytes() const { return bytes_; }
  [[nodiscard]] const std::vector<std::uint64_t>& offsets() const { return offsets_; }

 private:
  std::string bytes_;
  std::vector<std::uint64_t> offsets_{0};
};

}  // namespace shoal
