#include "runtime/resources/resource_vector.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <algorithm>
#include <cmath>
#include <functional>

#include "runtime/core/error.hpp"
#include "runtime/core/numbers.hpp"
#include "runtime/core/text.hpp"

namespace shoal {
namespace {

constexpr double mebi = 1 << 20;

bool is_plain_name(std::string_view name) {
  const auto fits = [](char c) {
    return absl::ascii_isalnum(static_cast<unsigned char>(c)) || c == '.' || c == '_' || c == '-';
  };
  return !name.empty() && absl::ascii_isalpha(static_cast<unsigned char>(name[0])) &&
         std::ranges::all_of(name, fits);
}

std::string without_spaces(std::string_view text) {
  std::string rest(text);
  std::erase_if(rest, [](char c) { return absl::ascii_isspace(static_cast<unsigned char>(c)); });
  return rest;
}

std::map<std::string, std::string> split_entries(const std::string& list) {
  std::map<std::string, std::string> entries;
  for (const std::string& entry : std::vector<std::string>(absl::StrSplit(list, ','))) {
    const std::size_t equals = entry.find('=');
    if (equals == std::string::npos ||
        !entries.emplace(resource_named(entry.substr(0, equals)), entry.substr(equals + 1))
             .second) {
      fail(Errc::invalid_argument,
           "{} is not a list of resources. Write each once, as in vcores=2,memory=4Gi.",
           quote(list));
    }
  }
  return entries;
}

}  // namespace

std::string resource_named(std::string_view name) {
  constexpr std::size_t bytes_max = 255;
  const std::size_t slash = name.find('/');
  if (name.size() > bytes_max || !is_plain_name(name.substr(0, slash)) ||
      !is_plain_name(name.substr(slash + 1))) {
    fail(Errc::invalid_argument,
         "{} cannot name a resource. A name is a letter, then letters, digits and . _ -, with at "
         "most one prefix/.",
         quote(name));
  }
  return name == "memory" ? memory_resource : name == "yarn.io/fpga" ? "fpga" : std::string(name);
}

double parse_amount(const std::string& resource, std::string_view text) {
  static const std::map<std::string, double> units{
      {"p", 1e-12},   {"n", 1e-9},    {"u", 1e-6},    {"m", 1e-3},    {"", 1},
      {"k", 1e3},     {"M", 1e6},     {"G", 1e9},     {"T", 1e12},    {"P", 1e15},
      {"Ki", 0x1p10}, {"Mi", 0x1p20}, {"Gi", 0x1p30}, {"Ti", 0x1p40}, {"Pi", 0x1p50}};
  const std::string whole = without_spaces(text);
  const std::size_t digits = whole.find_last_of("0123456789.") + 1;
  const auto unit = units.find(whole.substr(digits));
  const double number = parse_real(whole.substr(0, digits)).value_or(-1);
  const bool is_memory = resource == memory_resource;
  const double amount =
      unit == units.end() ? -1
                          : number * unit->second / (is_memory && !unit->first.empty() ? mebi : 1);
  if (!(amount >= 0 && amount < 0x1p63)) {
    fail(Errc::invalid_argument,
         "{} is not an amount of {}. Write a number from 0 up to 2^63, with no unit or one of p n "
         "u m k M G T P Ki Mi Gi Ti Pi.",
         quote(text), resource);
  }
  if (is_memory && amount > 0 && amount < 1) {
    fail(Errc::invalid_argument,
         "{} of memory is less than 1Mi. Units are case-sensitive: m is a thousandth.",
         quote(text));
  }
  return is_memory ? std::floor(amount) : amount;
}

ResourceVector ResourceVector::parse(std::string_view text) {
  ResourceVector vector;
  if (text.empty()) return vector;
  for (const auto& [name, amount] : split_entries(without_spaces(text)))
    vector.set(name, parse_amount(name, amount));
  return vector;
}

double ResourceVector::operator[](const std::string& name) const {
  const auto found = amounts_.find(name);
  return found == amounts_.end() ? 0 : found->second;
}

ResourceVector& ResourceVector::operator+=(const ResourceVector& other) {
  for (const auto& [name, amount] : other.amounts_) add(name, amount);
  return *this;
}

ResourceVector& ResourceVector::operator-=(const ResourceVector& other) {
  for (const auto& [name, amount] : other.amounts_) add(name, -amount);
  return *this;
}

bool ResourceVector::fits_in(const ResourceVector& available) const {
  return std::ranges::all_of(amounts_, [&](const auto& entry) {
    return entry.second <= std::max(available[entry.first], 0.0);
  });
}

std::vector<double> ResourceVector::shares_of(const ResourceVector& total) const {
  std::vector<double> shares;
  for (const auto& [name, amount] : total.amounts_) {
    if (amount > 0) shares.push_back((*this)[name] / amount);
  }
  std::ranges::sort(shares, std::greater());
  return shares;
}

std::string ResourceVector::to_string() const {
  std::vector<std::string> entries;
  entries.reserve(amounts_.size());
  for (const auto& [name, amount] : amounts_) {
    const bool is_gibi = amount > 0 && std::fmod(amount, 1024) == 0;
    entries.push_back(
        name != memory_resource
            ? fmt::format("{}={}", printable(name), amount)
            : fmt::format("memory={}{}", is_gibi ? amount / 1024 : amount, is_gibi ? "Gi" : "Mi"));
  }
  return entries.empty() ? "nothing" : fmt::format("{}", fmt::join(entries, ","));
}

CapacityVector::Entry CapacityVector::parse_entry(const std::string& resource,
                                                  std::string_view text) {
  const bool is_weight = text.ends_with('w');
  const bool has_suffix = is_weight || text.ends_with('%');
  if (!has_suffix && !resource.empty()) return {parse_amount(resource, text)};
  const double number = parse_real(text.substr(0, text.size() - (has_suffix ? 1 : 0))).value_or(-1);
  if (!(number >= 0 && number <= (is_weight ? 1e9 : 100))) {
    fail(Errc::invalid_argument,
         "{} is not a capacity. Write 0% to 100%, a weight such as 2w, or "
         "[memory=50%,vcores=2w,fpga=1].",
         quote(text));
  }
  return {number / (is_weight ? number + 1 : 100), true};
}

CapacityVector CapacityVector::parse(std::string_view text) {
  const std::string whole = without_spaces(text);
  CapacityVector capacity;
  if (!whole.starts_with('[') || !whole.ends_with(']')) {
    capacity.others_ = parse_entry("", whole);
    return capacity;
  }
  capacity.others_ = {};
  for (const auto& [name, entry] : split_entries(whole.substr(1, whole.size() - 2)))
    capacity.entries_[name] = parse_entry(name, entry);
  return capacity;
}

void CapacityVector::check_names(const ResourceVector& total) const {
  for (const auto& [name, entry] : entries_) {
    if (total.amounts().contains(name)) continue;
    fail(Errc::invalid_argument,
         "The capacity names {}, but the server has only {}. Declare it under [resources].",
         quote(name), total.to_string());
  }
}

ResourceVector CapacityVector::of(const ResourceVector& total) const {
  constexpr double rounding = 1e-9;
  ResourceVector capacity;
  for (const auto& [name, all] : total.amounts()) {
    const Entry entry = entries_.contains(name) ? entries_.at(name) : others_;
    const bool is_part = entry.is_share && entry.amount > 0 && entry.amount < 1;
    const double amount = is_part ? std::max(1.0, std::floor(all * entry.amount + rounding))
                                  : entry.amount * (entry.is_share ? all : 1);
    capacity.set(name, std::min(amount, all));
  }
  return capacity;
}

}  // namespace shoal
