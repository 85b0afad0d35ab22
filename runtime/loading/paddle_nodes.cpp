#include "runtime/loading/paddle_nodes.hpp"

#include <map>
#include <set>

#include "runtime/core/error.hpp"
#include "runtime/core/numbers.hpp"
#include "runtime/formats/feature_text.hpp"
#include "runtime/formats/text_sample.hpp"

namespace shoal {
namespace {

const Dialect& paddle_dialect() {
  static const Dialect dialect{'\t', "#"};
  return dialect;
}

struct FeatureTexts {
  std::vector<Key> keys;
  std::vector<std::uint64_t> lines;
  StringList texts;

  /// For a feature that was not declared: numbers if every row has equally many, or else a string.
  [[nodiscard]] ValueType infer_type() const {
    const std::uint64_t words = count_words(texts[0]);
    std::string bytes;
    for (const DType dtype : {DType::int64, DType::float64}) {
      ValueType type{dtype, std::vector<std::uint64_t>(words > 1 ? 1 : 0, words)};
      std::size_t row = 0;
      while (row < texts.size() && !has_leading_zero(texts[row]) &&
             parse_feature_text(texts[row], type, bytes)) {
        ++row;
      }
      if (row == texts.size()) return type;
    }
    return {DType::string};
  }
};

struct TypeRows {
  std::vector<Key> keys;
  bool has_negative_id = false;
  bool has_unsigned_id = false;
  std::map<std::string, FeatureTexts, std::less<>> features;

  void add(const RecordReader& reader) {
    const std::string_view id = reader.cells()[1];
    const auto signed_id = parse_integer<std::int64_t>(id);
    const auto key = signed_id ? std::optional<Key>(signed_id) : parse_integer<Key>(id);
    if (!key) {
      fail(Errc::bad_id, "{}, column 2: {} is not a 64-bit integer, as ids in Paddle's files are.",
           reader.place(), quote(id));
    }
    has_negative_id = has_negative_id || signed_id.value_or(0) < 0;
    has_unsigned_id = has_unsigned_id || !signed_id;
    keys.push_back(*key);
    for (std::string_view cell : std::span(reader.cells()).subspan(2)) {
      if (!is_utf8(cell))
        fail(Errc::bad_format, "{}: {} {}", reader.place(), quote(cell), not_utf8_advice);
      const std::string_view name = take_word(cell);
      if (name.empty()) continue;
      std::string text(take_word(cell));
      for (auto word = take_word(cell); !word.empty(); word = take_word(cell))
        (text += ' ') += word;
      FeatureTexts& feature = features[std::string(name)];
      feature.keys.push_back(*key);
      feature.lines.push_back(reader.line());
      feature.texts.push_back(text);
    }
  }

  std::size_t declare(const Input& input, const std::string& name, const LoadOptions& options,
                      WriteBuilder& write) const {
    const auto existing = write.schema().find_node_type(name);
    const IdKind kind = !options.ids.empty() ? id_kind_named(options.ids)
                        : existing           ? write.schema().node_types[*existing].id_kind
                        : has_unsigned_id    ? IdKind::uint64
                                             : IdKind::int64;
    if (kind == IdKind::string || (kind == IdKind::int64 ? has_unsigned_id : has_negative_id)) {
      fail(Errc::type_mismatch, "{}: not every id of type {} is of its kind, {}.", input.name(),
           quote(name), name_of(kind));
    }
    return write.node_type(name, kind);
  }
};

std::string write_type(const Input& input, const std::string& name, const TypeRows& rows,
                       const LoadOptions& options, Destination& to) {
  WriteBuilder& write = to.write;
  const std::size_t type = rows.declare(input, name, options, write);
  for (const std::string& text : options.declare) {
    const Feature feature = parse_declaration(text);
    write.declare_node_feature(type, feature);
  }
  write.add_nodes(type, rows.keys);
  to.directory.add(type, rows.keys);
  to.note_nodes(type, rows.keys);
  std::string summary = fmt::format("{} of type {}", counted(rows.keys.size(), "row"), quote(name));
  for (const auto& entry : rows.features) {
    const FeatureTexts& feature = entry.second;
    const FeatureList& declared = write.schema().node_types[type].features;
    const auto known = declared.find(entry.first);
    const ValueType values = known ? declared.items[*known].type : feature.infer_type();
    std::string bytes;
    const Array array = Array::collect(values, feature.keys.size(), [&](std::size_t i) {
      if (!parse_feature_text(feature.texts[i], values, bytes)) {
        fail(Errc::bad_number, "{}:{}: {} does not fit feature {}, which holds {}. Mend it.",
             input.name(), feature.lines[i], quote(feature.texts[i]), quote(entry.first),
             values.to_string());
      }
      return std::string_view(bytes);
    });
    write.set_node_feature(type, entry.first, feature.keys, array.view());
    summary += fmt::format(", {} as {}", quote(entry.first), values.to_string());
  }
  return summary;
}

}  // namespace

bool is_paddle_node_file(Input& input, const LoadOptions& options) {
  if (options.header || !options.id.empty() || !options.label.empty() ||
      !options.separator.empty() || EdgeTypeName::is_spelled(options.type)) {
    return false;
  }
  std::string_view text = input.peek(sample_bytes).substr(0, sample_bytes);
  const bool is_last = text.size() < sample_bytes;
  RecordSplitter splitter(paddle_dialect());
  std::set<std::string> types;
  std::size_t rows = 0;
  while (!text.empty() && splitter.split(text, is_last) <= RecordSplitter::Outcome::comment) {
    const auto& cells = splitter.cells();
    if (cells.size() < 2 || cells[0].empty()) continue;
    if (rows++ == 0 && (looks_numeric(cells[0]) || !looks_numeric(cells[1]))) return false;
    types.emplace(cells[0]);
  }
  return rows > 0 && (types.contains(options.type) || 2 * types.size() <= rows);
}

void read_paddle_nodes(Input& input, const LoadOptions& options, Destination& to) {
  std::map<std::string, TypeRows, std::less<>> types;
  std::uint64_t skipped = 0;
  for (RecordReader reader(input, paddle_dialect()); reader.next();) {
    if (reader.is_comment()) continue;
    const auto& cells = reader.cells();
    if (cells.size() < 2) {
      fail(Errc::bad_format, "{}: a row of Paddle's node file starts with a type, a tab and an id.",
           reader.place());
    }
    if (options.type.empty() || cells[0] == options.type) {
      types[std::string(cells[0])].add(reader);
    } else {
      ++skipped;
    }
  }
  if (types.empty()) {
    fail(Errc::unknown_type, "{} has no rows of type {}. Leave --type out to load every type.",
         input.name(), quote(options.type));
  }
  std::string summary = input.name() + ": Paddle's node file";
  for (const auto& [name, rows] : types)
    summary += "\n  " + write_type(input, name, rows, options, to);
  if (skipped > 0)
    summary += fmt::format("\n  {} of other types, left out", counted(skipped, "row"));
  to.report.summaries.push_back(std::move(summary));
}

}  // namespace shoal
