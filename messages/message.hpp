#pragma once

#include <capnp/message.h>
#include <capnp/serialize.h>

#include <memory>
#include <string_view>

namespace shoal {

/// An immutable Cap'n Proto message. Copies share one buffer, and any thread may read it.
template <class Schema>
class Message {
 public:
  Message() = default;

  /// Calls `fill` with a Schema::Builder, and freezes the result.
  template <class Fill>
  [[nodiscard]] static Message build(Fill fill) {
    constexpr unsigned first_segment_words = 64;
    capnp::MallocMessageBuilder builder(first_segment_words);
    fill(builder.initRoot<Schema>());
    return Message(capnp::messageToFlatArray(builder));
  }

  [[nodiscard]] static Message copy_of(typename Schema::Reader root) {
    capnp::MallocMessageBuilder builder(static_cast<unsigned>(root.totalSize().wordCount) + 1);
    builder.setRoot(root);
    return Message(capnp::messageToFlatArray(builder));
  }

  /// Copies `bytes` in the standard framing. Reading throws kj::Exception if they are malformed.
  [[nodiscard]] static Message from_bytes(std::string_view bytes) {
    auto words = kj::heapArray<capnp::word>(bytes.size() / sizeof(capnp::word));
    bytes.copy(words.asChars().begin(), words.asChars().size());
    return Message(kj::mv(words));
  }

  /// Calls `use` with a Schema::Reader, which is valid only during the call.
  template <class Use>
  auto read(Use use) const {
    capnp::ReaderOptions options;
    // A sound message is read a few times over at most. One whose parts overlap goes further.
    options.traversalLimitInWords = 4 * words_->size() + 4096;
    capnp::FlatArrayMessageReader reader(*words_, options);
    return use(reader.getRoot<Schema>());
  }

  [[nodiscard]] bool is_set() const { return words_ != nullptr; }

  [[nodiscard]] std::string_view bytes() const {
    return {words_->asChars().begin(), words_->asChars().size()};
  }

 private:
  explicit Message(kj::Array<capnp::word> words)
      : words_(std::make_shared<const kj::Array<capnp::word>>(kj::mv(words))) {}

  std::shared_ptr<const kj::Array<capnp::word>> words_;
};

}  // namespace shoal
