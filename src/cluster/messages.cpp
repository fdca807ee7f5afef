#include "cluster/messages.hpp"

namespace lu::cluster {
namespace {

constexpr std::string_view done = "done";

}  // namespace

std::string order_text(const jobs::Arguments& order) {
  Names texts;
  for (const auto& [name, text] : order.texts) {
    texts.insert(texts.end(), {name, text});
  }
  return array_literal(texts);
}

jobs::Arguments parse_order(const std::string& text) {
  const Names texts = pg::Value::parse(TEXTARRAYOID, text).texts();
  jobs::Arguments order;
  for (size_t i = 0; i + 1 < texts.size(); i += 2) {
    order.texts[texts[i]] = texts[i + 1];
  }
  return order;
}

std::string Outcome::text() const {
  if (failure) {
    return array_literal(Names{failure->sqlstate, failure->message, failure->detail, failure->hint});
  }
  Names texts{std::string(done)};
  for (const auto& [table, count] : rows) {
    texts.insert(texts.end(), {table, cat(count)});
  }
  return array_literal(texts);
}

Outcome Outcome::parse(const std::string& text) {
  const Names texts = pg::Value::parse(TEXTARRAYOID, text).texts();
  if (texts.at(0) != done) {
    return {.failure = Error(texts[0], texts.at(1)).with_detail(texts.at(2)).with_hint(texts.at(3))};
  }
  Outcome outcome;
  for (size_t i = 1; i + 1 < texts.size(); i += 2) {
    outcome.rows.emplace_back(texts[i], std::stoll(texts[i + 1]));
  }
  return outcome;
}

std::string under_pad(const std::string& key, const std::string& pad) {
  constexpr std::string_view digits = "0123456789abcdef";
  if (key.size() != pad.size() || (key + pad).find_first_not_of(digits) != std::string::npos) {
    return {};
  }
  std::string result;
  std::ranges::transform(key, pad, std::back_inserter(result),
                         [&](char one, char other) { return digits[digits.find(one) ^ digits.find(other)]; });
  return result;
}

std::string key_proof(const std::string& key, const std::string& pad) {
  return pg::query("SELECT pg_catalog.encode(pg_catalog.sha256(pg_catalog.convert_to($1, 'UTF8')), 'hex')",
                   {pg::Value::of(cat(pad, ':', key))})
      .at(0)[0]
      .text();
}

}  // namespace lu::cluster
