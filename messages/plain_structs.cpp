// A plugin for Cap'n Proto's compiler. For each struct and enum of a schema that is marked $plain,
// it writes the C++ type that the runtime and its users see, and the copies to and from the wire.
//
//   queries.inc      The types. A member has its field's name in snake case, and its default.
//   query_codec.inc  to_wire(value, builder) and from_wire(reader, value) for each struct.
//
// A struct that is marked $copied has a C++ type of its own, and gets only the copies.
//
//   NAME.codec.h     write_fields and read_fields, which runtime/core/codec.hpp describes.

#include <capnp/schema-loader.h>
#include <capnp/serialize.h>
#include <unistd.h>

#include <fstream>
#include <map>
#include <optional>
#include <set>
#include <sstream>
#include <string>

namespace {

using Annotations = capnp::List<capnp::schema::Annotation>::Reader;
using Field = capnp::StructSchema::Field;
using Kind = capnp::schema::Type;

std::string snake_case(std::string_view name) {
  std::string words;
  for (const char c : name) {
    if (std::isupper(c) != 0) words += '_';
    words += static_cast<char>(std::tolower(c));
  }
  return words;
}

std::string capitalized(Field field) {
  std::string name = field.getProto().getName().cStr();
  name[0] = static_cast<char>(std::toupper(name[0]));
  return name;
}

/// Such as "wire::SampleOptions::Time".
std::string wire_name(capnp::Schema schema) {
  const std::string path = schema.getProto().getDisplayName();
  std::string name = "wire::";
  for (const char c : path.substr(path.find(':') + 1)) name += c == '.' ? "::" : std::string(1, c);
  return name;
}

class Generator {
 public:
  explicit Generator(const capnp::SchemaLoader& loader) : loader_(loader) {}

  /// After the types that it uses.
  void add(capnp::Schema schema) {
    if (!done_.insert(schema.getProto().getId()).second) return;
    if (schema.getProto().isEnum()) return add_enum(schema.asEnum());
    const std::string name = plain_name(schema);
    Parts parts;
    for (const Field field : schema.asStruct().getFields()) {
      if (!find(field.getProto().getAnnotations(), "wireOnly")) add_field(name, field, parts);
    }
    types_ << "struct " << name << " {\n"
           << parts.members.str() << "\n  static void for_each_member(const auto& visit) {\n"
           << parts.visits.str() << "  }\n};\n\n";
    codec_ << "inline void to_wire(const " << name << "& value, " << wire_name(schema)
           << "::Builder out) {\n"
           << parts.writes.str() << "}\n\ninline void from_wire(" << wire_name(schema)
           << "::Reader in, " << name << "& value) {\n"
           << parts.reads.str() << "}\n\n";
  }

  /// Of the schema's struct if it is marked, and of the marked ones within it.
  void write_copies(capnp::Schema schema, std::ostream& out) const {
    for (const auto nested : schema.getProto().getNestedNodes())
      write_copies(loader_.get(nested.getId()), out);
    if (!find(schema.getProto().getAnnotations(), "copied")) return;
    Parts parts;
    for (const Field field : schema.asStruct().getFields()) add_copy(field, parts);
    out << "void write_fields(const auto& value, " << wire_name(schema)
        << "::Builder out, [[maybe_unused]] Columns& columns) {\n"
        << parts.writes.str() << "}\n\nvoid read_fields(" << wire_name(schema)
        << "::Reader in, auto& value, [[maybe_unused]] const Columns& columns) {\n"
        << parts.reads.str() << "}\n\n";
  }

  /// The text of the annotation with this name, if it is there.
  [[nodiscard]] std::optional<std::string> find(Annotations all, kj::StringPtr name) const {
    for (const auto each : all) {
      if (loader_.get(each.getId()).getShortDisplayName() != name) continue;
      return each.getValue().isText() ? each.getValue().getText().cStr() : "";
    }
    return std::nullopt;
  }

  void save() const {
    std::ofstream("queries.inc") << types_.str();
    std::ofstream("query_codec.inc") << codec_.str();
  }

 private:
  struct Parts {
    std::ostringstream members;
    std::ostringstream visits;
    std::ostringstream writes;
    std::ostringstream reads;
  };

  [[nodiscard]] std::string plain_name(capnp::Schema schema) const {
    const auto name = find(schema.getProto().getAnnotations(), "plain");
    KJ_REQUIRE(name.has_value(), "This needs $plain.", schema.getProto().getDisplayName());
    return name.value_or("");
  }

  void add_copy(Field field, Parts& parts) const {
    const Annotations marks = field.getProto().getAnnotations();
    if (find(marks, "byHand")) return;
    const std::string own =
        "value." + find(marks, "member").value_or(snake_case(field.getProto().getName().cStr()));
    const std::string wire = capitalized(field);
    const std::string guard =
        find(marks, "ifMember") ? "  if constexpr (requires { " + own + "; }) " : "  ";
    const capnp::Type type = field.getType();
    if (type.isStruct() || type.isList() || type.isText()) {
      parts.writes << guard << "write_fields(" << own << ", out.init" << wire << '('
                   << (type.isStruct() ? "" : "list_size(" + own + ")") << "), columns);\n";
      parts.reads << guard << "read_fields(in.get" << wire << "(), " << own << ", columns);\n";
    } else {
      parts.writes << guard << "out.set" << wire << "(to_scalar<decltype(out.get" << wire << "())>("
                   << own << ", columns));\n";
      parts.reads << guard << "from_scalar(in.get" << wire << "(), " << own << ", columns);\n";
    }
  }

  void add_enum(capnp::EnumSchema schema) {
    types_ << "enum class " << plain_name(schema) << " : std::uint8_t {";
    for (const auto each : schema.getEnumerants())
      types_ << ' ' << snake_case(each.getProto().getName().cStr()) << ',';
    types_ << " };\n\n";
  }

  std::string type_name(capnp::Type type) {
    static const std::map<Kind::Which, std::string> names{{Kind::BOOL, "bool"},
                                                          {Kind::INT32, "std::int32_t"},
                                                          {Kind::INT64, "std::int64_t"},
                                                          {Kind::UINT32, "std::uint32_t"},
                                                          {Kind::UINT64, "std::uint64_t"},
                                                          {Kind::FLOAT64, "double"},
                                                          {Kind::TEXT, "std::string"}};
    if (type.isList()) return "std::vector<" + type_name(type.asList().getElementType()) + ">";
    if (!type.isStruct() && !type.isEnum()) return names.at(type.which());
    const capnp::Schema schema = type.isEnum() ? capnp::Schema(type.asEnum()) : type.asStruct();
    add(schema);
    return plain_name(schema);
  }

  static std::string default_of(Field field) {
    const auto value = field.getProto().getSlot().getDefaultValue();
    switch (value.which()) {
      case capnp::schema::Value::BOOL: return value.getBool() ? "true" : "false";
      case capnp::schema::Value::INT32: return std::to_string(value.getInt32());
      case capnp::schema::Value::INT64: return std::to_string(value.getInt64());
      case capnp::schema::Value::UINT32: return std::to_string(value.getUint32());
      case capnp::schema::Value::UINT64: return std::to_string(value.getUint64()) + "U";
      case capnp::schema::Value::FLOAT64: return kj::str(value.getFloat64()).cStr();
      default:
        KJ_REQUIRE(!field.getProto().getSlot().getHadExplicitDefault(), "This needs $plainDefault.",
                   field.getProto().getName());
        return "{}";
    }
  }

  void add_field(const std::string& owner, Field field, Parts& parts) {
    const Annotations marks = field.getProto().getAnnotations();
    const capnp::Type type = field.getType();
    const std::string name = snake_case(field.getProto().getName().cStr());
    const std::string wire = capitalized(field);
    const std::string own = "value." + name;
    const std::string get = "in.get" + wire + "()";
    const std::string init = "out.init" + wire;
    const auto custom = find(marks, "plainType");
    std::string member = custom ? *custom : type_name(type);
    std::string write = "out.set" + wire + "(" + own + ")";
    std::string read = own + " = " + get;
    if (custom) {
      write = type.isStruct() ? "write_" + name + "(" + own + ", " + init + "())"
                              : "out.set" + wire + "(write_" + name + "(" + own + "))";
      read = own + " = read_" + name + "(" + get + ")";
    } else if (find(marks, "optional")) {
      member = "std::optional<" + member + ">";
      write = "if (" + own + ") to_wire(*" + own + ", " + init + "())";
      read = "if (in.has" + wire + "()) from_wire(" + get + ", " + own + ".emplace())";
    } else if (type.isEnum()) {
      write = "out.set" + wire + "(static_cast<" + wire_name(type.asEnum()) + ">(" + own + "))";
      read = own + " = read_choice<" + member + ">(" + get + ", " +
             std::to_string(type.asEnum().getEnumerants().size()) + ")";
    } else if (type.isStruct() || type.isList() || type.isText()) {
      const std::string size = type.isStruct() ? "" : "size_for(" + own + ")";
      write = "to_wire(" + own + ", " + init + "(" + size + "))";
      read = "from_wire(" + get + ", " + own + ")";
    }
    const auto given = find(marks, "plainDefault");
    const std::string initial = custom ? "{}" : given ? *given : default_of(field);
    parts.members << "  " << member << ' ' << name << " = " << initial << ";\n";
    parts.visits << "    visit(\"" << name << "\", &" << owner << "::" << name << ");\n";
    parts.writes << "  " << write << ";\n";
    parts.reads << "  " << read << ";\n";
  }

  const capnp::SchemaLoader& loader_;
  std::set<std::uint64_t> done_;
  std::ostringstream types_;
  std::ostringstream codec_;
};

}  // namespace

int main() {  // NOLINT(bugprone-exception-escape): the compiler reports a plugin that aborts.
  capnp::StreamFdMessageReader message(STDIN_FILENO);
  const auto request = message.getRoot<capnp::schema::CodeGeneratorRequest>();
  capnp::SchemaLoader loader;
  for (const auto node : request.getNodes()) loader.load(node);
  Generator generator(loader);
  for (const auto requested : request.getRequestedFiles()) {
    const capnp::Schema file = loader.get(requested.getId());
    for (const auto nested : file.getProto().getNestedNodes()) {
      const capnp::Schema schema = loader.get(nested.getId());
      if (generator.find(schema.getProto().getAnnotations(), "plain")) generator.add(schema);
    }
    const std::string name = requested.getFilename();
    std::ofstream header(name.substr(0, name.find('.')) + ".codec.h");
    header << "#pragma once\n\n#include \"messages/" << name
           << ".h\"\n#include \"runtime/core/codec.hpp\"\n\nnamespace shoal {\n\n";
    generator.write_copies(file, header);
    header << "}\n";
  }
  generator.save();
}
