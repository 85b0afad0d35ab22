#include "runtime/sampling/edge_questions.hpp"

#include <algorithm>
#include <vector>

#include "runtime/sampling/times.hpp"

namespace shoal {
namespace {

/// Each pair is looked for in the shorter of its two lists, so that a hub costs little.
void find_pairs(Source& source, const Hop& lists, std::span<const Key> others, bool* found) {
  Hop reverse = lists;
  reverse.direction = lists.direction == Direction::in ? Direction::out : Direction::in;
  reverse.keys = others;
  const Buffer own = source.degrees(lists);
  const Buffer opposite = source.degrees(reverse);
  for (const bool is_reversed : {false, true}) {
    const Hop& from = is_reversed ? reverse : lists;
    std::vector<std::size_t> places;
    for (std::size_t i = 0; i < others.size(); ++i) {
      if ((opposite.as<Key>()[i] < own.as<Key>()[i]) == is_reversed) places.push_back(i);
    }
    const Buffer answers =
        source.connected({from.edge_type, from.direction, values_at(from.keys, places),
                          values_at(is_reversed ? lists.keys : others, places),
                          values_at(from.limits, places), values_at(from.since, places)});
    for (std::size_t i = 0; i < places.size(); ++i) found[places[i]] = answers.as<char>()[i] != 0;
  }
}

}  // namespace

Buffer answer_about_edges(Source& source, const EdgesQuery& query) {
  Hop hop{.edge_type = source.schema().edge_type(query.edge_type),
          .direction = query.outgoing ? Direction::out : Direction::in};
  const std::size_t count = query.keys.size();
  if (query.others.size() != (query.are_pairs ? count : 0))
    fail(Errc::invalid_argument, "There are {} sources, but {} destinations.", count,
         query.others.size());
  const Window window(source.schema(), query.window, count, {hop.edge_type},
                      query.are_pairs ? Direction::in : hop.direction);
  const std::size_t size = query.are_pairs ? sizeof(bool) : sizeof(std::uint64_t);
  source.control().spend(count * size);
  Buffer answers = source.pool().take(count * size);
  for (std::size_t first = 0; first < count; first += sweep_keys) {
    hop.keys = hop.inputs = block_at(std::span(query.keys), first, sweep_keys);
    window.limit(hop, first);
    if (query.are_pairs) {
      find_pairs(source, hop, block_at(std::span(query.others), first, sweep_keys),
                 answers.as<bool>().data() + first);
    } else {
      const Buffer degrees = source.degrees(hop);
      std::ranges::copy(degrees.as<std::byte>(), answers.data() + first * size);
    }
  }
  return answers;
}

}  // namespace shoal
