#include "runtime/sampling/layer_budget.hpp"

#include <algorithm>
#include <utility>

namespace shoal {

void LayerBudget::reset(const NodeTotals& totals) {
  candidates_.reset(totals);
  budgets_.clear();
}

void LayerBudget::add(const Picks& picks) {
  const auto places = places_.reset(picks.neighbors.size());
  for (std::size_t first = 0; first < places.size(); first += 8 * block_keys)
    candidates_.place(block_at(picks.neighbors, first, 8 * block_keys), places.data() + first);
  budgets_.resize(candidates_.keys().size());
  for (std::size_t i = 0; i < picks.ends.size(); ++i) {
    const auto own = places.subspan(picks.begin_of(i), picks.ends[i] - picks.begin_of(i));
    for (const std::uint32_t place : own) budgets_[place] += 1 / static_cast<float>(own.size());
  }
}

std::vector<Key> LayerBudget::draw(std::size_t count, const NodeSet& sampled, Draws draws) const {
  std::vector<std::pair<double, Key>> keyed;
  std::vector<std::uint32_t> places(count > 0 ? budgets_.size() : 0);
  sampled.find(candidates_.keys().first(places.size()), places.data());
  for (std::size_t i = 0; i < places.size(); ++i) {
    if (places[i] != NodeSet::absent) continue;
    const double budget = budgets_[i];
    keyed.emplace_back(draws.exponential(budget * budget, i), candidates_.keys()[i]);
  }
  std::vector<Key> drawn(std::min(count, keyed.size()));
  const auto end = keyed.begin() + std::ssize(drawn);
  std::ranges::nth_element(keyed, end);
  std::sort(keyed.begin(), end);
  std::transform(keyed.begin(), end, drawn.begin(), [](const auto& each) { return each.second; });
  return drawn;
}

}  // namespace shoal
