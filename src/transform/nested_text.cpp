#include "transform/nested_text.hpp"

namespace lu::transform {
namespace {

// The position of the first of `wanted`, from `start` on, that is neither quoted nor escaped, or else the text's end.
size_t find_unquoted(std::string_view text, size_t start, std::string_view wanted) {
  bool in_quotes = false;
  for (size_t i = start; i < text.size(); i += text[i] == '\\' ? 2 : 1) {
    in_quotes = in_quotes != (text[i] == '"');
    if (!in_quotes && wanted.find(text[i]) != std::string_view::npos) {
      return i;
    }
  }
  return text.size();
}

std::string unquoted_part(std::string_view part) {
  std::string text;
  bool in_quotes = false;
  for (size_t i = 0; i < part.size(); ++i) {
    const bool escapes = i + 1 < part.size() && (part[i] == '\\' || (in_quotes && part.substr(i, 2) == R"("")"));
    if (escapes) {
      text += part[++i];
    } else if (part[i] == '"') {
      in_quotes = !in_quotes;
    } else {
      text += part[i];
    }
  }
  return text;
}

std::string quoted_part(const std::string& text, std::string_view brackets) {
  if (!text.empty() && text.find_first_of(cat("\"\\, \t\n\r\v\f", brackets)) == std::string::npos) {
    return text;
  }
  std::string quoted = "\"";
  for (const char c : text) {
    quoted.append(c == '"' || c == '\\' ? 2 : 1, c);
  }
  return quoted + '"';
}

}  // namespace

PartTexts split_parts(std::string_view text) {
  PartTexts parts;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = find_unquoted(text, start, ",");
    parts.push_back(end == start ? std::nullopt : std::optional(unquoted_part(text.substr(start, end - start))));
    start = end + 1;
  }
  return parts;
}

std::string join_parts(const PartTexts& parts, std::string_view brackets) {
  return join(parts, ",",
              [&](const std::optional<std::string>& part) { return part ? quoted_part(*part, brackets) : ""; });
}

std::string rewrite_elements(const std::string& array, const RewriteElement& rewrite) {
  auto* const texts = reinterpret_cast<ArrayType*>(DatumGetPointer(pg::Value::parse(TEXTARRAYOID, array).datum()));
  Datum* elements = nullptr;
  bool* nulls = nullptr;
  int count = 0;
  pg::call(deconstruct_array, texts, Oid{TEXTOID}, -1, false, TYPALIGN_INT, &elements, &nulls, &count);
  for (int i = 0; i < count; ++i) {
    pg::check_for_interrupts();
    const std::optional<std::string> text = nulls[i] ? std::nullopt : rewrite(pg::Value(TEXTOID, elements[i]).text());
    nulls[i] = !text;
    elements[i] = text ? pg::Value::of(*text).datum() : 0;
  }
  const ArrayType* const result = pg::call(construct_md_array, elements, nulls, ARR_NDIM(texts), ARR_DIMS(texts),
                                           ARR_LBOUND(texts), Oid{TEXTOID}, -1, false, TYPALIGN_INT);
  return pg::Value(TEXTARRAYOID, PointerGetDatum(result)).text();
}

std::string rewrite_ranges(std::string_view multirange, const RewritePart& rewrite) {
  std::string text;
  for (size_t done = 0; done < multirange.size();) {
    const size_t start = find_unquoted(multirange, done, "[(");
    const size_t end = std::min(find_unquoted(multirange, start, "])") + 1, multirange.size());
    text += multirange.substr(done, start - done);
    text += start == end ? "" : rewrite(std::string(multirange.substr(start, end - start)));
    done = end;
  }
  return text;
}

}  // namespace lu::transform
