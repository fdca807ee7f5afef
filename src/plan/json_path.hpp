// Finds the values at some paths in the text of a JSON document, and replaces them.
//
// All else stays byte for byte. A path finds at least what SQL/JSON's lax mode finds, so that a document of another
// shape than expected hides nothing from a mask: a key looks into each element of an array, and a value that is no
// array is its own first element. Every member with a duplicate key is found.
#pragma once

#include "core/base.hpp"

namespace lu::plan {

struct JsonStep {
  enum class Kind : std::uint8_t { key, any_key, index, any_index, any_depth };

  Kind kind = Kind::key;
  std::string key{};
  size_t index = 0;
};

using JsonPath = std::vector<JsonStep>;

// The character of a \u escape in the text's encoding, or nothing if that has none. The escape then stands for itself.
using EncodeCharacter = std::string (*)(char32_t code);

// Takes `$`, followed by any of `.key`, `."key"`, `.*`, `.**`, `[0]` and `[*]`.
JsonPath parse_json_path(std::string_view text, EncodeCharacter encode);
// One spelling for equal paths.
std::string json_path_text(const JsonPath& path);
// The step to a member, such as `.email`.
std::string json_member_text(std::string_view key);
std::string json_quoted(std::string_view text);

struct JsonSelector {
  JsonPath path;
  bool takes_containers = false;  // or else it finds each key and scalar within one
};

enum class JsonPart : std::uint8_t { key, string, number, boolean, container };

// It gets a key or string without its quotes and escapes, and returns JSON, or nothing to keep the part.
using RewriteJson = std::function<std::optional<std::string>(size_t selector, JsonPart part, const std::string& text)>;

// The document must be valid. Each part goes to one selector: the one that ends nearest to it, and of several the
// first. A null stays.
std::string rewrite_json(std::string_view document, std::span<const JsonSelector> selectors, EncodeCharacter encode,
                         const RewriteJson& rewrite);

// `place` leads to the part, or to a key's value. The step to a member also has that member's number as its index.
using VisitJson = std::function<void(std::span<const JsonStep> place, JsonPart part, const std::string& text)>;

// Visits each key, and each scalar but null.
void walk_json(std::string_view document, EncodeCharacter encode, const VisitJson& visit);

}  // namespace lu::plan
