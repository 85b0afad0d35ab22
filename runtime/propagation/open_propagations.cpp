#include "runtime/propagation/open_propagations.hpp"

#include <cstring>
#include <tuple>
#include <utility>

#include "runtime/cluster/calls.hpp"
#include "runtime/core/machine.hpp"
#include "runtime/matrix/row_sums.hpp"

namespace shoal {

OpenPropagation::OpenPropagation(std::uint64_t id, PropagationPlan plan, SnapshotPtr snapshot,
                                 std::shared_ptr<TableStorage> storage)
    : id_(id),
      plan_(std::move(plan)),
      snapshot_(std::move(snapshot)),
      storage_(std::move(storage)) {
  plan_.check(schema());
  expect_of_request(
      !plan_.reads_in_place || (plan_.may_read_in_place(schema()) &&
                                snapshot_->held().size() == snapshot_->partitions().size()),
      "plan");
  for (const auto& order : plan_.orders)
    orders_.try_emplace(order.node_type, order, snapshot_->partitioner());
  for (std::uint32_t step = 0; step <= plan_.hops; ++step)
    expect_of_request(orders_.contains(node_type(step)), "orders");
}

std::uint32_t OpenPropagation::node_type(std::uint32_t step) const {
  return plan_.node_type(std::min(step, plan_.hops), schema());
}

std::size_t OpenPropagation::row_bytes(const TableName& name) const {
  expect_of_request(name.step <= plan_.hops + 1 && std::uint64_t{name.first_column} + name.width <=
                                                       plan_.input(schema()).type.width(),
                    "table");
  if (name.is_keys()) return sizeof(Key);
  const DType dtype = plan_.table_dtype(name.step, schema());
  if (name.step == 0 && plan_.reads_in_place) return size_of(dtype);
  return (is_narrow(dtype) ? sizeof(float) : 0) + name.width * size_of(dtype);
}

const RowOrder& OpenPropagation::index(std::uint32_t step) {
  std::uint32_t first_step = 0;
  while (node_type(first_step) != node_type(step)) ++first_step;
  RowOrder& order = orders_.at(node_type(step));
  order.learn_keys([&] { return table({first_step})->whole().as<const Key>(); });
  return order;
}

bool OpenPropagation::is_kept(const TableName& name) const {
  return name.is_keys() || (plan_.keeps_result && name.step == plan_.hops);
}

std::shared_ptr<HopTable> OpenPropagation::table_to_fill(const TableName& name) {
  const std::size_t bytes_each = row_bytes(name);
  const std::uint64_t bytes = order(name.step).size() * bytes_each;
  const std::scoped_lock lock(mutex_);
  if (tables_.contains(name)) return tables_.at(name);
  if (!name.is_keys()) {
    const auto place = [](const TableName& of) { return std::tie(of.first_column, of.step); };
    if (place(name) < place(newest_)) return nullptr;
    newest_ = name;
    const TableName input{name.step - 1, name.first_column, name.width};
    std::erase_if(tables_,
                  [&](const auto& each) { return each.first != input && !is_kept(each.first); });
  }
  std::uint64_t own_bytes = bytes;
  for (const auto& [other, table] : tables_) own_bytes += table->memory_bytes();
  const bool fits = bytes == 0 || (!is_kept(name) && own_bytes <= plan_.memory_bytes &&
                                   storage_->memory_bytes + bytes <= memory_limit_bytes() / 2);
  auto made = std::make_unique<HopTable>(order(name.step).size(), bytes_each,
                                         fits ? "" : storage_->directory);
  storage_->memory_bytes += made->memory_bytes();
  return tables_[name] = {made.release(), [storage = storage_](const HopTable* table) {
                            storage->memory_bytes -= table->memory_bytes();
                            delete table;
                          }};
}

void OpenPropagation::put(const TableName& name, std::uint64_t first, const Buffer& block) {
  if (const auto table = table_to_fill(name)) table->put(first, block);
}

std::shared_ptr<const HopTable> OpenPropagation::table(const TableName& name) {
  // No block ever comes for a type with no nodes.
  if (order(name.step).size() == 0) return std::make_shared<HopTable>(0, row_bytes(name), "");
  const std::scoped_lock lock(mutex_);
  if (!tables_.contains(name)) fail_table_lost();
  return tables_.at(name);
}

Buffer OpenPropagation::result(std::uint64_t first, std::uint64_t count) {
  const std::size_t whole_bytes = plan_.result_type(schema()).row_bytes();
  std::unique_lock lock(mutex_);
  const auto tables = tables_;
  lock.unlock();
  Buffer joined;
  std::size_t offset = 0;
  for (const auto& [name, table] : tables) {
    if (name.step != plan_.hops || name.is_keys()) continue;
    const Buffer part = table->read(first, count);
    const std::size_t bytes = table->row_bytes();
    if (bytes == whole_bytes) return part;
    expect_of_request(offset + bytes <= whole_bytes, "columns");
    if (offset == 0) joined = Buffer::allocate(count * whole_bytes);
    for (std::size_t row = 0; row < count; ++row)
      std::memcpy(joined.data() + row * whole_bytes + offset, part.data() + row * bytes, bytes);
    offset += bytes;
  }
  if (offset != whole_bytes) fail_table_lost();
  return joined;
}

std::uint64_t OpenPropagations::open(std::uint64_t id, PropagationPlan plan, SnapshotPtr snapshot,
                                     Seconds now) {
  const std::uint64_t memory_bytes = plan.memory_bytes =
      plan.memory_bytes == 0 ? default_budget(2048 * mebibyte)
                             : std::min(plan.memory_bytes, memory_limit_bytes() / 2);
  auto opened =
      std::make_shared<OpenPropagation>(id, std::move(plan), std::move(snapshot), storage_);
  const std::scoped_lock lock(mutex_);
  if (entries_.size() == open_max)
    fail(Errc::not_ready, "It runs {} propagations already.", open_max);
  entries_.try_emplace(id, Entry{std::move(opened), now});
  return memory_bytes;
}

void OpenPropagations::keep(std::uint64_t id, Seconds now) {
  const std::scoped_lock lock(mutex_);
  if (entries_.contains(id)) entries_.at(id).kept_at = now;
}

void OpenPropagations::close(std::uint64_t id) {
  std::unique_lock lock(mutex_);
  const auto ended = entries_.extract(id);
  if (ended && ended.mapped().propagation->used_devices) has_left_buffers_ = true;
  lock.unlock();
}

bool OpenPropagations::expire(Seconds now) {
  constexpr Seconds lifetime(60);
  const std::scoped_lock lock(mutex_);
  std::erase_if(entries_, [&](const auto& entry) {
    const bool is_over = now - entry.second.kept_at > lifetime;
    if (is_over && entry.second.propagation->used_devices) has_left_buffers_ = true;
    return is_over;
  });
  return std::exchange(has_left_buffers_, false);
}

std::shared_ptr<OpenPropagation> OpenPropagations::find(std::uint64_t id) const {
  const std::scoped_lock lock(mutex_);
  if (!entries_.contains(id)) fail_table_lost();
  return entries_.at(id).propagation;
}

}  // namespace shoal
