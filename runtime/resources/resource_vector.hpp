#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace shoal {

inline const std::string memory_resource = "memory-mb";
inline const std::string vcores_resource = "vcores";

/// Checks a resource's name. "memory" stands for "memory-mb".
[[nodiscard]] std::string resource_named(std::string_view name);

/// From a number with an optional unit, such as "1.5Gi" or "2k". Memory is counted in whole Mi,
/// which is also what a bare number means.
[[nodiscard]] double parse_amount(const std::string& resource, std::string_view text);

/// Amounts of named resources, after YARN's. The arithmetic is that of doubles.
class ResourceVector {
 public:
  using Amounts = std::map<std::string, double>;

  ResourceVector() = default;
  explicit ResourceVector(Amounts amounts) : amounts_(std::move(amounts)) {}

  /// From "vcores=2,memory=4Gi".
  [[nodiscard]] static ResourceVector parse(std::string_view text);

  [[nodiscard]] const Amounts& amounts() const { return amounts_; }
  [[nodiscard]] bool empty() const { return amounts_.empty(); }

  /// A name that it lacks counts as 0, here and in the arithmetic.
  [[nodiscard]] double operator[](const std::string& name) const;
  [[nodiscard]] ResourceVector only(const std::string& name) const {
    return ResourceVector({{name, (*this)[name]}});
  }
  void set(const std::string& name, double value) { amounts_[name] = value; }
  void add(const std::string& name, double value) { amounts_[name] += value; }

  ResourceVector& operator+=(const ResourceVector& other);
  ResourceVector& operator-=(const ResourceVector& other);
  bool operator==(const ResourceVector&) const = default;

  [[nodiscard]] bool fits_in(const ResourceVector& available) const;

  /// Its share of each resource of which `total` has any, largest first. Compared as lists, these
  /// give the order of dominant-resource fairness.
  [[nodiscard]] std::vector<double> shares_of(const ResourceVector& total) const;

  /// Such as "memory=4Gi,vcores=2", which parse() reads; or "nothing".
  [[nodiscard]] std::string to_string() const;

 private:
  Amounts amounts_;
};

/// How much of each resource jobs may take. Serving batches is their one sibling, of weight 1.
class CapacityVector {
 public:
  /// From "50" or "50%", "2w", or "[memory=50%,vcores=2w,fpga=1]", which gives none of what it
  /// leaves out.
  [[nodiscard]] static CapacityVector parse(std::string_view text);

  /// Throws for an entry that `total` does not have.
  void check_names(const ResourceVector& total) const;

  /// Never more than the total. A share is rounded down to a whole number, but not to 0.
  [[nodiscard]] ResourceVector of(const ResourceVector& total) const;

 private:
  struct Entry {
    double amount = 0;
    bool is_share = false;
  };

  [[nodiscard]] static Entry parse_entry(const std::string& resource, std::string_view text);

  std::map<std::string, Entry> entries_;
  Entry others_{1, true};
};

}  // namespace shoal
