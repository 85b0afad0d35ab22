#include "runtime/propagation/hop_table.hpp"

#include <cstring>

#include "runtime/cluster/calls.hpp"

namespace shoal {

void fail_table_lost() {
  fail(Errc::not_found, "It has lost the matrix between hops, and may have restarted.");
}

HopTable::HopTable(std::uint64_t rows, std::size_t row_bytes,
                   const std::filesystem::path& directory)
    : rows_(rows),
      row_bytes_(row_bytes),
      file_(directory.empty() ? nullptr : File::temporary(directory)),
      values_(file_ ? file_->map(0, rows * row_bytes, File::Access::random)
                    : Buffer::allocate(rows * row_bytes)) {}

void HopTable::put(std::uint64_t first, const Buffer& block) {
  const std::uint64_t count = block.size() / row_bytes_;
  expect_of_request(block.size() % row_bytes_ == 0 && first <= rows_ && count <= rows_ - first,
                    "block");
  std::unique_lock lock(mutex_);
  if (arrived_.has(first, first + count)) return;
  lock.unlock();
  if (file_) {
    file_->write_at(first * row_bytes_, block.chars());
  } else {
    std::memcpy(values_.data() + first * row_bytes_, block.data(), block.size());
  }
  lock.lock();
  arrived_.add(first, first + count);
}

void HopTable::require(std::uint64_t first, std::uint64_t count) const {
  const std::scoped_lock lock(mutex_);
  if (!arrived_.has(first, first + count)) fail_table_lost();
}

const Buffer& HopTable::whole() const {
  require(0, rows_);
  return values_;
}

const char* HopTable::row(std::uint64_t number) const {
  require(number, 1);
  return values_.chars().data() + number * row_bytes_;
}

Buffer HopTable::read(std::uint64_t first, std::uint64_t count) const {
  require(first, count);
  if (!file_) return values_.slice(first * row_bytes_, count * row_bytes_);
  Buffer copy = Buffer::allocate(count * row_bytes_);
  file_->read_at(first * row_bytes_, copy.as<char>());
  return copy;
}

}  // namespace shoal
