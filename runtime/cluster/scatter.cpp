#include "runtime/cluster/scatter.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include "runtime/metrics/meters.hpp"
#include "runtime/sampling/edge_picker.hpp"

namespace shoal {
namespace {

Scatter::Tasks requests_for(const Link& link, const Scatter::Step& step) {
  // A reply of this size is still in the cache when it is copied on.
  constexpr std::size_t reply_bytes = mebibyte;
  constexpr std::size_t window_blocks = 3;
  Request request = link.request([&](wire::Request::Builder out) {
    auto part = out.initPart();
    part.setVersion(step.version);
    step.describe(part);
  });
  return {step.version,
          std::move(request),
          reply_bytes / std::max(step.reply_bytes_per_key, sizeof(Key)) * link.layout().servers,
          window_blocks,
          step.meters,
          step.shortcut,
          step.patience};
}

}  // namespace

bool other_replica_may_help(const Outcome& outcome) {
  constexpr std::array of_one_server{
      Errc::version_expired,        Errc::wrong_cluster, Errc::damaged,      Errc::not_found,
      Errc::insufficient_resources, Errc::access_denied, Errc::out_of_memory};
  return outcome.may_pass() ||
         (outcome.error &&
          std::ranges::find(of_one_server, outcome.error->code()) != of_one_server.end());
}

Scatter::Scatter(Link& link, const Step& step, std::span<const Key> keys, Companions companions)
    : Scatter(link, requests_for(link, step), keys, companions, false) {}

Scatter::Scatter(Link& link, Tasks tasks, std::span<const Key> keys, Companions companions,
                 bool is_patient)
    : link_(link),
      version_(tasks.version),
      request_(std::move(tasks.request)),

      block_keys_max_(std::clamp<std::size_t>(tasks.block_keys, 1, sweep_keys)),
      block_keys_(block_keys_max_),
      window_blocks_(tasks.window_blocks),
      is_patient_(is_patient),
      meters_(std::move(tasks.meters)),
      shortcut_(std::move(tasks.shortcut)),
      patience_(tasks.patience.value_or(link.timeout())) {
  columns_.emplace_back(keys.begin(), keys.end());
  for (const auto column : companions) {
    if (!column.empty()) columns_.emplace_back(column.begin(), column.end());
  }
  if (!keys.empty()) link.count_round();
  fill_window();
}

void Scatter::fill_window() {
  while (flights_.size() < window_blocks_ && launched_ < columns_[0].size()) {
    const std::size_t size = std::min(block_keys_, columns_[0].size() - launched_);
    flights_.push_back(launch(launched_, size));
    launched_ += size;
  }
}

void Scatter::launch_again(std::size_t first) {
  launched_ = first;
  flights_.clear();
  fill_window();
}

Scatter::Flight Scatter::launch(std::size_t first, std::size_t size) {
  Flight flight{first, size, link_.routes(), std::vector<std::uint16_t>(size)};
  const Routes& routes = *flight.routes;
  const Partitioner partitioner(static_cast<std::uint32_t>(routes.group_of.size()));
  std::vector<std::size_t> counts(routes.groups.size());
  if (counts.size() == 1) counts[0] = size;
  for (std::size_t i = 0; counts.size() > 1 && i < size; ++i) {
    const std::uint32_t partition = partitioner.place(columns_[0][first + i]).partition;
    ++counts[flight.part_of[i] = routes.group_of[partition]];
  }
  std::vector<std::uint16_t> part_at(counts.size());
  for (std::size_t group = 0; group < counts.size(); ++group) {
    if (counts[group] == 0) continue;
    part_at[group] = static_cast<std::uint16_t>(flight.parts.size());
    flight.parts.push_back(
        std::make_shared<Part>(Part{&routes.groups[group], {}, Retry(patience_)}));
  }
  for (std::uint16_t& part : flight.part_of) part = part_at[part];
  for (const auto& column : columns_) {
    std::vector<std::uint64_t*> next;
    next.reserve(flight.parts.size());
    for (const auto& part : flight.parts) {
      const std::size_t count = counts[part->group - routes.groups.data()];
      next.push_back(part->columns.emplace_back(Buffer::of<Key>(count)).as<Key>().data());
    }
    for (std::size_t i = 0; i < size; ++i) *next[flight.part_of[i]]++ = column[first + i];
  }
  for (const auto& part : flight.parts) {
    auto reply =
        shortcut_ ? shortcut_(*part->group, {request_.message, part->columns}) : std::nullopt;
    if (reply) {
      part->outcome = Outcome::of(std::move(*reply));
    } else {
      send(part);
    }
  }
  return flight;
}

void Scatter::send(const std::shared_ptr<Part>& part) {
  if (part->untried.empty()) {
    part->untried = link_.by_preference(part->group->holders);
    std::ranges::reverse(part->untried);
    part->failure.reset();
    part->resend_at.reset();
  }
  part->asked = part->untried.back();
  part->untried.pop_back();
  part->asked_at = SteadyClock::now();
  ++part->unanswered;
  sent_[next_tag_] = part;
  auto call = std::make_shared<std::unique_ptr<Meters::Call>>(
      std::make_unique<Meters::Call>(meters_, stage::first_server + part->asked));
  link_.send(part->asked, {request_.message, part->columns},
             [call, slot = inbox_.slot(next_tag_++), rank = part->asked, since = part->asked_at,
              times = is_patient_ ? nullptr : link_.reply_times()](Outcome outcome) {
               if (times) times->note_end(rank, SteadyClock::now() - since, !outcome.error);
               if (const auto ended = std::move(*call); !outcome.error) ended->deliver();
               slot(std::move(outcome));
             });
}

void Scatter::receive(const std::shared_ptr<Part>& part, Outcome outcome) {
  --part->unanswered;
  if (part->outcome) return;
  if (!outcome.error || !other_replica_may_help(outcome)) {
    part->outcome = std::move(outcome);
    return;
  }
  // A replica that will be ready is the best hope, and then one that may come back.
  const auto hope = [](const Error& error) {
    return error.code() == Errc::not_ready ? 2 : may_pass(error) ? 1 : 0;
  };
  Error best = part->failure.value_or(*outcome.error);
  if (hope(*outcome.error) > hope(best)) best = *outcome.error;
  part->failure = best;
  if (outcome.error->code() == Errc::version_expired) part->expiry = outcome.error;
  if (!part->untried.empty()) return send(part);
  if (part->unanswered > 0) return;
  link_.refresh_roster();
  // With no pin, a replica that comes back will have dropped the version too.
  const bool is_hopeless = hope(best) == 0 || (part->expiry && !link_.pins(version_));
  if (const auto pause = is_hopeless ? std::nullopt : part->retry.after(best)) {
    part->resend_at = SteadyClock::now() + std::chrono::ceil<SteadyClock::duration>(*pause);
    return;
  }
  const Error failure = part->expiry.value_or(best);
  const char* remedy = hope(failure) == 0 ? ""
                       : link_.layout().replicas == 1
                           ? " It is the only server that holds some of the nodes."
                           : " No other replica answers either.";
  part->outcome = {.error = Error(failure.code(), std::string(failure.what()) + remedy)};
}

void Scatter::follow_up(const std::shared_ptr<Part>& part) {
  if (part->outcome) return;
  const auto now = SteadyClock::now();
  if (part->resend_at) {
    if (*part->resend_at <= now) send(part);
    return;
  }
  ReplyTimes& times = *link_.reply_times();
  // A task holds a lease, and may rightly wait for one.
  if (is_patient_ || part->untried.empty() || now - part->asked_at < times.hedge_after()) return;
  times.mark_lagging(part->asked);
  send(part);
}

bool Scatter::await_first(Control& control) {
  const auto& parts = flights_.front().parts;
  StallTimer stall(link_.timeout() * timeout_share);
  for (Seconds patience{0};; control.idle()) {
    for (auto& [tag, outcome] : inbox_.take(patience)) {
      if (!outcome.error) control.checkpoint();
      stall.reset();
      if (const auto part = sent_.extract(tag).mapped().lock()) receive(part, std::move(outcome));
    }
    patience = wait_slice;
    for (const Flight& flight : flights_) {
      for (const auto& part : flight.parts) {
        follow_up(part);
        if (const auto due = part->resend_at)
          patience = std::min<Seconds>(patience, *due - SteadyClock::now());
      }
    }
    const auto late = std::ranges::find_if(parts, [](const auto& part) { return !part->outcome; });
    const auto has_failed = [](const auto& part) {
      return part->outcome ? part->outcome->error && part->failure : part->resend_at.has_value();
    };
    if (std::ranges::any_of(parts, has_failed) && flights_.front().routes != link_.routes())
      return false;
    if (late == parts.end()) return true;
    if (stall.has_expired(is_patient_ ? link_.progress() : 0)) {
      fail(Errc::timeout,
           "{} is up, but does not answer a read. Check its disk and memory, or raise the timeout.",
           link_.name((*late)->asked));
    }
  }
}

std::optional<Scatter::Block> Scatter::next(Control& control) {
  while (!flights_.empty()) {
    measure(meters_, stage::network, [&] {
      while (!await_first(control)) launch_again(flights_.front().first);
    });
    Flight flight = std::move(flights_.front());
    flights_.pop_front();
    const auto is_too_large = [](const auto& part) {
      return part->outcome->error && part->outcome->error->code() == Errc::limit_exceeded;
    };
    if (flight.size > 1 && std::ranges::any_of(flight.parts, is_too_large)) {
      // The estimate was far off. Whatever is on its way may be as well, so all of it goes again.
      block_keys_ = (flight.size + 3) / 4;
      launch_again(flight.first);
      continue;
    }
    Block block{std::move(flight.part_of), {}, {}};
    for (const auto& part : flight.parts) {
      block.sizes.push_back(part->columns[0].as<Key>().size());
      block.replies.push_back(part->outcome.value_or(Outcome{}).get());
    }
    block_keys_ = std::min(block_keys_ + block_keys_ / 4 + 1, block_keys_max_);
    fill_window();
    return block;
  }
  return std::nullopt;
}

}  // namespace shoal
