#include "infer/personal.hpp"

#include "infer/words.hpp"
#include "plan/column_names.hpp"

namespace lu::infer {
namespace {

// Fewer distinct values than this are a list of choices, if each comes often.
constexpr size_t few_values = 5;

constexpr std::int64_t values_that_settle = 100;

constexpr size_t number_of(Personal kind) { return static_cast<size_t>(kind); }
bool is_certain(Personal kind) { return kind != Personal::none && kind <= Personal::password_hash; }
bool is_name(Personal kind) { return kind >= Personal::first_name && kind <= Personal::full_name; }

bool is_choice(const Tally& tally) {
  return tally.distinct.size() < few_values && std::cmp_greater(tally.values, 4 * tally.distinct.size());
}

bool has_user_name(std::string_view url) {
  return std::ranges::any_of(std::array<std::string_view, 3>{"/@", "/~", "/users/"}, [&](std::string_view prefix) {
    const size_t start = url.find(prefix);
    return start != std::string_view::npos && start + prefix.size() < url.size() &&
           is_letter(url[start + prefix.size()]);
  });
}

bool suits(Personal kind, Holds holds) {
  switch (holds) {
    case Holds::number:
      return kind == Personal::phone || kind == Personal::card || kind == Personal::account ||
             kind == Personal::postcode;
    case Holds::date:
      return kind == Personal::birth_date;
    case Holds::uuid:
      return kind == Personal::secret;
    case Holds::bytes:
      return kind == Personal::secret || kind == Personal::password_hash;
    default:
      return holds == Holds::text;
  }
}

// Our lists hold only some of the names that people have.
std::int64_t needed_percent(Personal kind) {
  return kind == Personal::last_name ? 15 : is_name(kind) ? 25 : kind == Personal::street ? 30 : 50;
}

Verdict by_most_values(const Field& field) {
  const Tally& tally = *field.tally;
  const auto* const most = std::max_element(tally.whole.begin() + 1, tally.whole.end());
  const auto kind = static_cast<Personal>(most - tally.whole.begin());
  if (*most == 0 || *most * 100 < tally.values * needed_percent(kind) || !suits(kind, field.holds) ||
      (!is_certain(kind) && is_technical_name(field.name)) ||
      (is_name(kind) && kind != Personal::full_name && *most < 2)) {
    return {};
  }
  return {kind, cat(*most * 100 / tally.values, "% of the sampled values look like ", treatment_of(kind).plural)};
}

// A column `email` that holds only 'daily' and 'never' is a setting.
Verdict by_name(std::string_view owner, const Field& field) {
  const Personal kind = kind_by_name(owner, field.name);
  const bool has_format = kind == Personal::email || kind == Personal::ip;
  if (kind == Personal::none || !suits(kind, field.holds) ||
      (has_format && is_choice(*field.tally) && field.tally->whole.at(number_of(kind)) == 0)) {
    return {};
  }
  return {kind, cat("its name suggests ", treatment_of(kind).plural)};
}

Verdict by_some_values(const Field& field) {
  const Tally& tally = *field.tally;
  if (tally.profile_urls * 2 > tally.values) {
    return {Personal::url, "most sampled values are URLs with a user's name"};
  }
  for (size_t number = 1; field.holds == Holds::text && number <= number_of(Personal::secret); ++number) {
    const auto kind = static_cast<Personal>(number);
    const std::int64_t whole = tally.whole.at(number);
    const std::int64_t within = tally.within.at(number);
    const bool are_enough =
        is_certain(kind) ? whole + within > 0
                         : (within > 0 || (whole > 2 && whole * 5 > tally.values)) && !is_technical_name(field.name);
    if (are_enough) {
      const Personal form = tally.documents * 2 > tally.values ? Personal::document
                            : tally.urls * 2 > tally.values    ? Personal::url
                            : within >= whole                  ? Personal::prose
                                                               : Personal::mixture;
      return {form, cat("some sampled values contain ", treatment_of(kind).plural)};
    }
  }
  return {};
}

Verdict judge_alone(std::string_view owner, const Field& field) {
  if (field.holds == Holds::ip) {
    return {Personal::ip, "its type holds IP addresses"};
  }
  Verdict seen = by_most_values(field);
  Verdict named = by_name(owner, field);
  const bool overrules_name = seen.kind <= Personal::card || seen.kind == named.kind;
  if (seen.kind != Personal::none && (named.kind == Personal::none || overrules_name)) {
    return seen;
  }
  return named.kind == Personal::none ? by_some_values(field) : named;
}

// Adults are born over decades, and none of them lately.
bool has_birth_years(const Field& field, int this_year) {
  const Tally& tally = *field.tally;
  return tally.dates * 2 > tally.values && tally.last_year - tally.first_year >= 10 &&
         tally.last_year <= this_year - 10 && tally.first_year >= this_year - 120 &&
         tally.year_sum / tally.dates <= this_year - 28 && plan::meaning_of(field.name) == plan::Meaning::none;
}

// Whether each row is a person's, so that a bare `name` is theirs. A `billing_email` may be a company's.
bool has_own_identity(std::span<const Field> fields, std::span<const Verdict> verdicts) {
  static const WordList identities("email emailaddress username dob birthdate birthday dateofbirth");
  for (size_t i = 0; i < fields.size(); ++i) {
    if (verdicts[i].kind != Personal::none && identities.has(join(plan::words_of(fields[i].name), ""))) {
      return true;
    }
  }
  return false;
}

}  // namespace

void Tally::add(std::string_view value) {
  value = value.substr(0, value.find_last_not_of(' ') + 1);
  if (value.empty() || is_settled) {
    return;
  }
  ++values;
  if (distinct.size() < few_values) {
    distinct.insert(std::hash<std::string_view>()(value));
  }
  if (value.size() >= 10 && value[4] == '-' && value[7] == '-' && std::ranges::all_of(value.substr(0, 4), is_digit) &&
      (value.size() == 10 || (value.size() <= 35 && value.find(':') == 13))) {
    const int year = std::stoi(std::string(value.substr(0, 4)));
    ++dates;
    year_sum += year;
    first_year = std::min(first_year, year);
    last_year = std::max(last_year, year);
    return;
  }
  const Personal kind = kind_of_value(value);
  ++whole.at(number_of(kind));
  ++within.at(number_of(kind == Personal::none ? kind_within(value) : Personal::none));
  is_settled = kind != Personal::none && values >= values_that_settle && whole.at(number_of(kind)) == values;
  if (value.starts_with("http") && value.find(' ') == std::string_view::npos) {
    ++urls;
    profile_urls += has_user_name(value) ? 1 : 0;
  }
  documents += value.starts_with("{\"") ? 1 : 0;
}

void Tally::merge(const Tally& other) {
  for (const auto count :
       {&Tally::values, &Tally::urls, &Tally::profile_urls, &Tally::documents, &Tally::dates, &Tally::year_sum}) {
    this->*count += other.*count;
  }
  std::ranges::transform(whole, other.whole, whole.begin(), std::plus());
  std::ranges::transform(within, other.within, within.begin(), std::plus());
  first_year = std::min(first_year, other.first_year);
  last_year = std::max(last_year, other.last_year);
  distinct.insert(other.distinct.begin(), other.distinct.end());
}

std::vector<Verdict> judge(std::string_view owner, std::span<const Field> fields, int this_year,
                           bool has_masked_fields) {
  std::vector<Verdict> verdicts;
  std::ranges::transform(fields, std::back_inserter(verdicts), std::bind_front(judge_alone, owner));
  const bool is_about_people = has_masked_fields || std::ranges::any_of(verdicts, [](const Verdict& verdict) {
                                 return is_name(verdict.kind) || verdict.kind == Personal::email ||
                                        verdict.kind == Personal::phone || verdict.kind == Personal::street ||
                                        verdict.kind == Personal::postcode;
                               });
  const bool is_person = has_own_identity(fields, verdicts);
  for (size_t i = 0; i < fields.size(); ++i) {
    if (verdicts[i].kind == Personal::city && !is_about_people) {  // a list of cities
      verdicts[i] = {};
    } else if (verdicts[i].kind == Personal::none && is_about_people && has_birth_years(fields[i], this_year)) {
      verdicts[i] = {Personal::birth_date, "the sampled values look like birth dates"};
    } else if (verdicts[i].kind == Personal::none && is_person) {
      verdicts[i] = by_name("person", fields[i]);
    }
  }
  return verdicts;
}

const Treatment& treatment_of(Personal kind) {
  static const std::map<Personal, Treatment> treatments{
      {Personal::email, {"email addresses", {"email", "text"}, "masked@example.com"}},
      {Personal::iban, {"IBANs", {"iban", "text"}, "GB82WEST12345698765432"}},
      {Personal::password_hash,
       {"passwords or their hashes", {"text"}, "$2a$12$....................................................."}},
      {Personal::ip, {"IP addresses", {"ip", "digits"}, "192.0.2.1"}},
      {Personal::card, {"card numbers", {"card", "digits"}, "4242424242424242"}},
      {Personal::phone, {"phone numbers", {"phone"}, "+12025550100"}},
      {Personal::account, {"account or identity numbers", {"text"}, "0"}},
      {Personal::secret, {"tokens or keys", {"text", "uuid"}, "masked"}},
      {Personal::first_name, {"first names", {"first_name", "text"}, "Masked"}},
      {Personal::last_name, {"last names", {"last_name", "text"}, "Masked"}},
      {Personal::full_name, {"names of people", {"name", "text"}, "Masked Name"}},
      {Personal::street, {"street addresses", {"address", "text"}, "1 Masked Street"}},
      {Personal::username, {"user names", {"username", "text"}, "masked"}},
      {Personal::city, {"cities", {"city", "text"}, "Masked"}},
      {Personal::postcode, {"postal codes", {"text"}, "00000"}},
      {Personal::birth_date, {"birth dates", {"date_shift"}, "1980-01-01"}},
      {Personal::prose, {"free text", {"lorem", "text"}, "masked"}},
      {Personal::url, {"URLs", {"url", "text"}, "https://example.com/"}},
      {Personal::mixture, {"mixed values", {"text"}, "masked"}},
      {Personal::document, {"documents", {}, "{}"}}};
  return treatments.at(kind);
}

}  // namespace lu::infer
