// Decides which fields hold personal data, from their names, their types and a sample of their values.
//
// A verdict is made of our own words and of counts. It never holds a value.
#pragma once

#include "core/base.hpp"

namespace lu::infer {

enum class Personal : std::uint8_t {
  none,
  // A value shows these beyond doubt, whatever the field is called.
  email,
  iban,
  password_hash,
  // A value shows these, but an id or a version may look the same.
  ip,
  card,
  phone,
  account,  // of a bank, or with the state
  secret,
  // Only many values together show these, or only a name.
  first_name,
  last_name,
  full_name,
  street,
  username,
  city,
  postcode,
  birth_date,
  // Some values hold one of the above.
  prose,
  url,
  mixture,
  document,
};

inline constexpr size_t personal_kinds = static_cast<size_t>(Personal::document) + 1;

// In personal_names.cpp.

// `owner` is the table, or the key of the JSON object, that has the field.
Personal kind_by_name(std::string_view owner, std::string_view name);
// Whether it names ids, versions or checksums, whose values may look like personal ones.
bool is_technical_name(std::string_view name);
// Whether it is made of words that programmers give to fields.
bool is_common_field_name(std::string_view name);

// In personal_values.cpp.

Personal kind_of_value(std::string_view value);
// The first that a longer text holds.
Personal kind_within(std::string_view text);

// In common_names.cpp. These take a word in lower case.

bool is_given_name(std::string_view word);
bool is_surname(std::string_view word);

// In personal.cpp.

// What a field's sampled values look like.
struct Tally {
  void add(std::string_view value);
  void merge(const Tally& other);

  bool is_settled = false;  // so many values are of one kind that no more are looked at
  std::int64_t values = 0;
  std::array<std::int64_t, personal_kinds> whole{};   // by kind
  std::array<std::int64_t, personal_kinds> within{};  // likewise
  std::int64_t urls = 0;
  std::int64_t profile_urls = 0;
  std::int64_t documents = 0;  // JSON that is stored as text
  std::int64_t dates = 0;      // in ISO form
  std::int64_t year_sum = 0;
  int first_year = 9999;
  int last_year = 0;
  std::set<size_t> distinct;  // hashes of the first few
};

// A field's type, or that of its elements.
enum class Holds : std::uint8_t { text, number, date, ip, uuid, bytes, other };

struct Field {
  std::string_view name;
  Holds holds;
  const Tally* tally;
};

struct Verdict {
  Personal kind = Personal::none;
  std::string reason{};
};

// For the columns of one table, or the members of one JSON object. A city or a date counts only beside other personal
// data, which may be in fields that are masked already.
std::vector<Verdict> judge(std::string_view owner, std::span<const Field> fields, int this_year,
                           bool has_masked_fields = false);

struct Treatment {
  std::string_view plural;                // "email addresses"
  std::vector<std::string_view> methods;  // of lu.mask_column, the best first
  std::string_view example;               // a made-up value, for method 'constant'
};

const Treatment& treatment_of(Personal kind);

}  // namespace lu::infer
