#pragma once

#include <string>

#include "runtime/graph/schema.hpp"

namespace shoal {

/// Gives a type, or one of its features, another name. An edge type's own name is its relation.
struct Rename {
  std::string type;
  std::string feature;  ///< Empty for the type itself.
  std::string name;

  /// The type that holds an undirected type's reverses follows it. Throws, perhaps halfway, if the
  /// name is taken, or if a load of tables goes by the old one.
  void apply(Schema& schema) const;
};

}  // namespace shoal
