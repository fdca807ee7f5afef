// Takes the text of an array, a composite, a range or a multirange apart, and puts it together as the server writes it.
#pragma once

#include "pg/base.hpp"

namespace lu::transform {

// The text of each field or bound. One that is NULL or unbounded has none.
using PartTexts = std::vector<std::optional<std::string>>;
using RewritePart = std::function<std::string(const std::string&)>;
using RewriteElement = std::function<std::optional<std::string>(const std::string&)>;

// Of a composite or a range, without its brackets.
PartTexts split_parts(std::string_view text);
// `brackets` are those that make a part need quotes.
std::string join_parts(const PartTexts& parts, std::string_view brackets);

// These keep all else as it is, such as an array's dimensions and NULLs.
std::string rewrite_elements(const std::string& array, const RewriteElement& rewrite);
std::string rewrite_ranges(std::string_view multirange, const RewritePart& rewrite);

}  // namespace lu::transform
