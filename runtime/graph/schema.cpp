#include "runtime/graph/schema.hpp"

#include "runtime/core/error.hpp"
#include "runtime/core/int8_rows.hpp"
#include "runtime/core/nearest_name.hpp"
#include "runtime/core/text.hpp"

namespace shoal {
namespace {

constexpr std::string_view default_node_type = "node";
constexpr std::string_view default_edge_type = "node:to:node";

std::string label(const Feature& feature) { return feature.name; }
std::string label(const NodeType& type) { return type.name; }
std::string label(const EdgeType& type) { return type.name.to_string(); }

template <class Item>
std::vector<std::string> labels(const std::vector<Item>& items) {
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const Item& item : items) names.push_back(label(item));
  return names;
}

template <class Item, class Name>
std::optional<std::size_t> index_of(const std::vector<Item>& items, const Name& name) {
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (items[i].name == name) return i;
  }
  return std::nullopt;
}

template <class Type>
std::size_t choose(const std::vector<Type>& types, std::string_view name, std::string_view kind,
                   std::string_view default_name) {
  if (name.empty() && types.size() == 1) return 0;
  if (const auto index = index_of(types, name.empty() ? default_name : name)) return *index;
  const auto names = labels(types);
  if (types.empty()) fail(Errc::unknown_type, "The graph has no {}s yet. Load some first.", kind);
  if (name.empty()) {
    fail(Errc::unknown_type, "The graph has several {} types, so name one as the type: {}.", kind,
         quote_list(names));
  }
  fail(Errc::unknown_type, "The graph has no {} type {}. {}", kind, quote(name),
       offer_names(name, names));
}

void check_room(std::size_t count, std::size_t limit, std::string_view what) {
  if (count >= limit) fail(Errc::limit_exceeded, "A graph holds at most {} {}.", limit, what);
}

}  // namespace

void check_name(std::string_view name, std::string_view what) {
  if (name.empty() || name.size() > name_bytes_max || printable(name) != name) {
    fail(Errc::invalid_argument,
         "{} cannot name a {}: use 1 to {} bytes of UTF-8, without control characters.",
         quote(name), what, name_bytes_max);
  }
}

std::string Feature::type_name() const {
  return is_date ? "date" : type.to_string().append(is_int8 ? int8_suffix : "");
}

ValueType Feature::stored_type() const {
  if (is_coded()) return {DType::int16};
  return is_int8 ? ValueType{DType::uint8, {int8_row_bytes(type.width())}} : type;
}

std::optional<std::size_t> FeatureList::find(std::string_view name) const {
  return index_of(items, name);
}

std::vector<std::string> FeatureList::names() const { return labels(items); }

std::size_t FeatureList::declare(const Feature& feature) {
  if (const auto index = find(feature.name)) {
    Feature& known = items[*index];
    if (known.type != feature.type || known.is_int8 != feature.is_int8 ||
        (feature.is_date && !known.is_date) || (feature.is_coded() && !known.is_coded())) {
      fail(Errc::type_mismatch,
           "Feature {} holds {}, but these values are {}. Convert them, or use another name.",
           quote(feature.name), known.type_name(), feature.type_name());
    }
    auto categories = known.categories.merged(feature.categories);
    if (!categories) {
      fail(Errc::write_conflict, "Another write has added categories to feature {}. Try again.",
           quote(feature.name));
    }
    known.categories = std::move(*categories);
    if (known.kind == ColumnKind::none) known.kind = feature.kind;
    known.is_rounded = known.is_rounded || feature.is_rounded;
    return *index;
  }
  check_name(feature.name, "feature");
  check_room(items.size(), features_per_type_max, "features for each type");
  if (feature.type.row_bytes() > feature_row_bytes_max ||
      feature.type.shape.size() > feature_dimensions_max) {
    fail(Errc::limit_exceeded, "Feature {} is {}, but a row holds at most {} in {} dimensions.",
         quote(feature.name), feature.type.to_string(), format_bytes(feature_row_bytes_max),
         feature_dimensions_max);
  }
  if (feature.is_int8 && (feature.type.dtype > DType::float32 || feature.type.row_bytes() == 0)) {
    fail(Errc::invalid_argument,
         "Feature {} is {}, but only rows of float32, float16 or bfloat16 can be stored as int8.",
         quote(feature.name), feature.type.to_string());
  }
  items.push_back(feature);
  return items.size() - 1;
}

std::size_t NodeType::feature(const std::string& wanted) const {
  const auto found = features.find(wanted);
  if (!found) {
    fail(Errc::unknown_feature, "Node type {} has no feature {}. {}", quote(name), quote(wanted),
         offer_names(wanted, features.names()));
  }
  return *found;
}

std::vector<std::size_t> NodeType::columns(ColumnKind kind) const {
  std::vector<std::size_t> found;
  for (std::size_t i = 0; i < features.items.size(); ++i) {
    if (features.items[i].kind == kind) found.push_back(i);
  }
  std::ranges::sort(found, {}, [&](std::size_t i) -> auto& { return features.items[i].name; });
  return found;
}

EdgeTypeName EdgeTypeName::parse(std::string_view text) {
  const std::size_t first = text.find(':');
  const std::size_t last = text.rfind(':');
  if (first == last) {
    fail(Errc::invalid_argument, "{} is not an edge type. Write it like user:rates:movie.",
         quote(text));
  }
  return {std::string(text.substr(0, first)), std::string(text.substr(first + 1, last - first - 1)),
          std::string(text.substr(last + 1))};
}

bool EdgeTypeName::operator==(std::string_view text) const {
  return text.size() == source.size() + relation.size() + destination.size() + 2 &&
         text.substr(source.size() + 1).starts_with(relation) && text == to_string();
}

std::string EdgeTypeName::to_string() const { return source + ":" + relation + ":" + destination; }

std::uint64_t EdgeType::admit(std::uint64_t count, bool with_weights, bool with_times) {
  if (count == 0) return next_edge_id;
  if (next_edge_id > 0 && timed != with_times) {
    fail(Errc::type_mismatch,
         "Edges of type {} have {}, but these have {}. Give every edge of a type a time, or none.",
         quote(name.to_string()), timed ? "times" : "no times", timed ? "none" : "times");
  }
  timed = with_times;
  weighted = weighted || with_weights;
  next_edge_id += count;
  return next_edge_id - count;
}

std::size_t EdgeType::feature(const std::string& wanted) const {
  const auto found = features.find(wanted);
  if (!found) {
    fail(Errc::unknown_feature, "Edge type {} has no feature {}. {}", quote(name.to_string()),
         quote(wanted), offer_names(wanted, features.names()));
  }
  return *found;
}

void EdgeType::require_ids(std::span<const std::uint64_t> ids) const {
  for (const std::uint64_t id : ids) {
    if (id < next_edge_id) continue;
    fail(Errc::invalid_argument,
         "Type {} has no edge {}: its ids are below {}. Take them from a batch's or g.edges()' "
         "e_id.",
         quote(name.to_string()), static_cast<std::int64_t>(id), next_edge_id);
  }
}

std::size_t Schema::node_type(std::string_view name) const {
  return choose(node_types, name, "node", default_node_type);
}

std::size_t Schema::edge_type(std::string_view name) const {
  return choose(edge_types, name, "edge", default_edge_type);
}

std::optional<std::size_t> Schema::find_node_type(std::string_view name) const {
  return index_of(node_types, name);
}

std::optional<std::size_t> Schema::find_edge_type(const EdgeTypeName& name) const {
  return index_of(edge_types, name);
}

std::optional<std::size_t> Schema::mirror_of(std::size_t edge_type) const {
  const EdgeType& edges = edge_types.at(edge_type);
  if (!edges.undirected) return std::nullopt;
  return edges.source == edges.destination ? edge_type : reverse_of(edge_type);
}

std::optional<std::size_t> Schema::reverse_of(std::size_t edge_type) const {
  const EdgeType& forward = edge_types.at(edge_type);
  std::vector<std::size_t> back;
  for (std::size_t type = 0; type < edge_types.size(); ++type) {
    const EdgeType& other = edge_types[type];
    if (!other.leads_back(forward)) continue;
    const std::string& relation = other.name.relation;
    if (relation == "rev_" + forward.name.relation || forward.name.relation == "rev_" + relation)
      return type;
    back.push_back(type);
  }
  if (forward.source == forward.destination) return edge_type;
  return back.size() == 1 ? std::optional(back[0]) : std::nullopt;
}

std::string Schema::node_type_to_write(std::string_view name) const {
  if (!name.empty()) return std::string(name);
  return node_types.empty() ? std::string(default_node_type) : node_types[node_type({})].name;
}

EdgeTypeName Schema::edge_type_to_write(std::string_view name) const {
  if (EdgeTypeName::is_spelled(name)) return EdgeTypeName::parse(name);
  if (name.empty() && !edge_types.empty()) return edge_types[edge_type({})].name;
  const std::string ends = node_type_to_write(name);
  return {ends, "to", ends};
}

std::size_t Schema::declare_node_type(const std::string& name, IdKind id_kind) {
  if (const auto index = find_node_type(name)) {
    if (node_types[*index].id_kind != id_kind) {
      fail(Errc::type_mismatch,
           "Node type {} has {} ids, but these are {}. Convert them, or use another type.",
           quote(name), name_of(node_types[*index].id_kind), name_of(id_kind));
    }
    return *index;
  }
  check_name(name, "node type");
  if (EdgeTypeName::is_spelled(name)) {
    fail(Errc::invalid_argument, "{} cannot name a node type: only edge types have colons.",
         quote(name));
  }
  check_room(node_types.size(), types_max, "node types");
  node_types.push_back({name, id_kind});
  return node_types.size() - 1;
}

std::size_t Schema::declare_edge_type(const EdgeTypeName& name) {
  if (const auto index = index_of(edge_types, name)) return *index;
  check_name(name.relation, "relation");
  check_room(edge_types.size(), types_max, "edge types");
  edge_types.push_back({name, node_type(name.source), node_type(name.destination)});
  return edge_types.size() - 1;
}

}  // namespace shoal
