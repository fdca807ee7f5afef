// Proposes values for a column from the clues of a rule: the clues themselves, values between and beside them, texts
// of those lengths and samples of those patterns. Nothing here knows what the rule does with a clue.
#include "generator/values.hpp"

#include <cmath>

#include "plan/patterns.hpp"

// NOLINTBEGIN(readability-magic-numbers): the ranges of proposed values
namespace lu::generator {
namespace {

constexpr size_t max_anchors = 12;
constexpr double max_length = 10'000;
constexpr double days_before_2020 = 7305;  // from 2000, where the server starts to count

char category_of(Oid type) { return pg::call(TypeCategory, type); }

// Numbers as they are, and times in days.
std::optional<double> measure(const pg::Value& value, Oid type) {
  const auto days = [](int64 microseconds) { return static_cast<double>(microseconds) / USECS_PER_DAY; };
  double result = NAN;
  if (type == DATEOID) {
    result = DatumGetInt32(value.datum()) - days_before_2020;
  } else if (is_moment(type) || type == TIMEOID) {
    result = days(value.integer()) - (type == TIMEOID ? 0 : days_before_2020);
  } else if (type == INTERVALOID) {
    const Interval* const interval = DatumGetIntervalP(value.datum());
    result = days(interval->time) + interval->day + interval->month * 365.25 / MONTHS_PER_YEAR;
  } else if (type == MONEYOID) {
    result = static_cast<double>(value.integer()) / 100;
  } else if (category_of(type) == TYPCATEGORY_NUMERIC) {
    result = std::strtod(value.text().c_str(), nullptr);
  }
  return std::abs(result) < (is_moment(type) ? 2e6 : 9.3e18) ? std::optional(result) : std::nullopt;
}

std::string with_case(std::string text, unsigned char (*change)(unsigned char)) {
  std::ranges::transform(text, text.begin(), [&](char letter) { return static_cast<char>(change(letter)); });
  return text;
}

class Proposer {
 public:
  Proposer(ColumnRecipe& own, plan::Random& random, Standing row, const Clues& clues)
      : own_(own), column_(*own.column), type_(column_.base_type), random_(random), row_(row) {
    for (const pg::Value& clue : clues) {
      const Oid type = pg::call(getBaseType, clue.type());
      const char category = category_of(type);
      if (const std::optional<double> size = measure(clue, type)) {
        (is_moment(type) ? moments_ : is_duration(type) ? durations_ : numbers_).push_back(*size);
      }
      if (category == TYPCATEGORY_STRING) {
        texts_.push_back(clue.text());
      } else if (type == type_ || (category == category_of(type_) && category != TYPCATEGORY_USER)) {
        alike_.push_back(clue.text());
      }
    }
    for (Names* const texts : {&texts_, &alike_}) {
      put_in_order(*texts);
    }
  }

  std::vector<Text> run(const Text& current, int fresh) && {
    for (int i = 1; i <= fresh; ++i) {
      if (const Text text = make_up(own_, random_, {row_.day + i, row_.sibling + i})) {
        add(*text);
      }
    }
    const char category = category_of(type_);
    if (category == TYPCATEGORY_STRING) {
      add_strings(current.value_or(""));
    } else if (category == TYPCATEGORY_NUMERIC) {
      add_numbers();
    } else if (is_moment(type_)) {
      add_moments();
    } else if (is_duration(type_)) {
      add_around(durations_, {}, 1.0 / HOURS_PER_DAY);
    } else if (category == TYPCATEGORY_ARRAY) {
      add_arrays();
    } else {
      add_others(category);
    }
    add_all(alike_);
    if (own_.is_nullable) {
      found_.emplace_back();
    }
    return std::move(found_);
  }

 private:
  // At random, but what would retire the row comes last.
  void put_in_order(Names& texts) {
    shuffle(texts, random_);
    std::stable_partition(texts.begin(), texts.end(),
                          [](const std::string& text) { return plan::meaning_of(text) != plan::Meaning::retirement; });
  }

  // A pattern's sample may have part of a character.
  void add(std::string text) {
    if (pg::call(pg_verifymbstr, text.c_str(), static_cast<int>(text.size()), true) && seen_.insert(text).second) {
      found_.emplace_back(std::move(text));
    }
  }

  void add_all(const Names& texts) {
    for (const std::string& text : texts) {
      add(text);
    }
  }

  void add_measure(double size) {
    if (category_of(type_) != TYPCATEGORY_NUMERIC) {
      add(time_text(type_, size));
    } else if (rows::is_integer(type_) || size == std::floor(size)) {
      add(cat(std::llround(std::clamp(size, -9e18, 9e18))));
    } else {
      const std::string text = std::to_string(size);
      add(text.substr(0, text.find_last_not_of('0') + 1));
    }
  }

  double fraction() { return static_cast<double>(1 + random_.below(999'999'999)) / 1e9; }

  // In whole steps where there is room.
  double between(double low, double high, double step) {
    const double grain = high - low > 10 * step ? step : is_moment(type_) ? 1.0 / SECS_PER_DAY : step / 100;
    return low + std::floor((high - low) * fraction() / grain + 0.5) * grain;
  }

  // `offsets` are what may be added to an anchor, as in `ends <= starts + 30` or `a + b = 100`.
  void add_around(std::vector<double> anchors, std::vector<double> offsets, double step) {
    offsets.resize(std::min<size_t>(offsets.size(), 4));
    anchors.resize(std::min(anchors.size(), max_anchors));
    std::vector<double> sorted = anchors;
    std::ranges::sort(sorted);
    const size_t start = random_.below(max_anchors);
    for (size_t i = 0; i + 1 < sorted.size(); ++i) {
      const size_t low = (start + i) % (sorted.size() - 1);
      add_measure(between(sorted[low], sorted[low + 1], step));
    }
    shuffle(anchors, random_);
    for (const double distance : {between(1, 60, 1), 0.0, 1.0, 0.01, between(1, 10'000, 1)}) {
      for (const double anchor : anchors) {
        add_measure(anchor + distance * step);
        add_measure(anchor - distance * step);
      }
    }
    for (size_t i = 0; i < std::min<size_t>(anchors.size(), 4); ++i) {
      for (const double offset : offsets) {
        for (const double share : {0.5, -0.5, 1.0, -1.0}) {
          add_measure(anchors[i] + share * offset);
        }
      }
    }
  }

  // A key that cannot be negative goes as high as it may, where the source's keys come last.
  void add_numbers() {
    if (own_.last_key) {
      std::vector<double> tops = numbers_;
      tops.push_back(std::max(-2.0 * static_cast<double>(own_.key_ceiling), 9.0));
      std::ranges::sort(tops, std::greater());
      tops.resize(std::min(tops.size(), max_anchors));
      for (const double share : {0.99, 0.9, 0.9, 0.5, 0.5, 0.0, 0.0, 0.0}) {
        for (const double top : tops) {
          add_measure(std::floor(between(top * share, top, 1)));
        }
      }
    }
    add_around(numbers_, numbers_, 1);
    add_all({"0", "1", "-1", "0.5"});
  }

  // A number may be a year.
  void add_moments() {
    for (int64 day = 0; own_.is_spaced && day <= column_.position + 3; ++day) {
      add_measure(static_cast<double>(row_.day + day));
    }
    std::vector<double> offsets = durations_;
    for (const double number : numbers_) {
      const bool is_year = number > 1800 && number < 2300;
      (is_year ? moments_ : offsets).push_back(is_year ? (number - 2020) * 365.25 + 100 : number);
    }
    add_around(moments_, offsets, 1);
    // Days of every kind: the seven of a week, the first of a month, and one that is still to come.
    for (int64 day = row_.day; day < row_.day + 7; ++day) {
      add_measure(static_cast<double>(day));
    }
    add(cat(2020 + random_.below(5), "-", 1 + random_.below(12), "-1"));
    add_measure(static_cast<double>(row_.day) + 365 * 50);
  }

  [[nodiscard]] std::vector<size_t> lengths() const {
    std::vector<size_t> found;
    for (const double change : {0, -1, 1}) {
      for (const double number : std::span(numbers_).first(std::min<size_t>(numbers_.size(), 4))) {
        if (number + change >= 1 && number <= max_length) {
          found.push_back(static_cast<size_t>(number + change));
        }
      }
    }
    return found;
  }

  void add_samples(size_t repeats) {
    for (const std::string& pattern : std::span(texts_).first(std::min(texts_.size(), max_anchors))) {
      if (pattern.find('%') != std::string::npos && !pattern.starts_with('^')) {
        add(plan::sample_of_like(pattern, random_));
      }
      const std::string sample = plan::sample_of_regex(pattern, random_, repeats);
      add(pattern.starts_with('^') && !pattern.ends_with('$') ? sample + plan::fake_token(random_) : sample);
      add(sample);
    }
  }

  void add_strings(const std::string& current) {
    add_samples(own_.is_unique ? 10 : 6);
    add(with_case(current, pg_ascii_tolower));
    add(with_case(current, pg_ascii_toupper));
    add_all(texts_);
    const size_t room = std::min<size_t>(transform::length_limit(column_), 12);
    std::vector<size_t> sizes = lengths();
    sizes.push_back(room);
    for (const std::string_view letters :
         {"abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ", "0123456789", "0123456789abcdef"}) {
      for (const size_t size : sizes) {
        add(random_characters(random_, size, letters));
      }
    }
    for (const size_t repeats : sizes) {
      add_samples(repeats);
    }
    add_samples(3);
    add_samples(1);
    const std::string token = plan::fake_token(random_, std::max<size_t>(room / 2, 1));
    add(plan::fake_email(random_, {}));
    for (const std::string& part : std::span(texts_).first(std::min(texts_.size(), max_anchors))) {
      add_all({part + token, cat(token, part, token), token + part, plan::sample_of_like(part, random_)});
    }
    // For checks that call a function, which leaves no clue.
    add_all({cat("https://example.com/", token), cat("+1555", random_characters(random_, 7, "0123456789")),
             cat(1 + random_.below(99)), "UTC", "en", "US", "USD", "{}", ""});
  }

  void add_arrays() {
    const Oid element = pg::call(get_element_type, type_);
    if (element == InvalidOid) {
      return;
    }
    const Column part = part_of(column_, element, rows::base_typmod(column_));
    for (const std::string& text : texts_) {
      add(array_literal({&text, 1}));
    }
    std::vector<size_t> sizes = lengths();
    sizes.insert(sizes.begin(), 1);
    for (const size_t size : sizes) {
      Names elements;
      while (elements.size() < size) {
        elements.push_back(make_up_part(part, random_, row_).value_or(""));
      }
      add(array_literal(elements));
    }
  }

  // Each text may be the name of a member, or the value of one.
  void add_documents() {
    const auto quoted = [](const std::string& text) {
      StringInfoData json{};
      pg::call(initStringInfo, &json);
      pg::call(escape_json, &json, text.c_str());
      return std::string(json.data);
    };
    Names values{quoted(plan::fake_token(random_)), cat(1 + random_.below(99)), "[]", "{}", "true", "[1]"};
    add("[]");
    texts_.resize(std::min(texts_.size(), max_anchors));
    std::ranges::transform(texts_, std::back_inserter(values), quoted);
    for (const std::string& value : values) {
      add(cat("{", join(texts_, ",", [&](const std::string& name) { return cat(quoted(name), ":", value); }), "}"));
    }
    add(cat("{\"key\":", values.front(), "}"));
    add_all(values);
  }

  void add_others(char category) {
    if (type_ == BOOLOID) {
      add_all({"f", "t"});
    } else if (type_ == JSONOID || type_ == JSONBOID) {
      add_documents();
    } else if (type_ == BYTEAOID) {
      for (const size_t size : lengths()) {
        add(cat("\\x", random_characters(random_, 2 * size)));
      }
    } else if (category == TYPCATEGORY_NETWORK) {
      add_all({cat("192.0.2.", random_.below(256)), cat("10.", random_.below(256), ".", random_.below(256), ".0/24")});
    } else if (category == TYPCATEGORY_ENUM) {
      Names labels = own_.labels;
      put_in_order(labels);
      add_all(labels);
    } else if (category == TYPCATEGORY_COMPOSITE) {
      const int fields = pg::call(lookup_rowtype_tupdesc_copy, type_, -1)->natts;
      for (int commas = fields - 1; commas >= 0; --commas) {
        add(cat("(", std::string(commas, ','), ")"));
      }
    } else if (!is_common_type(type_)) {
      add_all(guesses(column_, random_, row_));
    }
  }

  ColumnRecipe& own_;
  const Column& column_;
  Oid type_;
  plan::Random& random_;
  Standing row_;
  std::vector<double> numbers_;
  std::vector<double> moments_;
  std::vector<double> durations_;
  Names texts_;
  Names alike_;  // the clues of the column's own kind, unless that is text
  std::set<std::string> seen_;
  std::vector<Text> found_;
};

}  // namespace

std::vector<Text> candidates(ColumnRecipe& own, plan::Random& random, Standing row, const Text& current,
                             const Clues& clues, int fresh) {
  return Proposer(own, random, row, clues).run(current, fresh);
}

// The geometric types, hstore, cube, pg_lsn, PostGIS, pgvector, ltree, tsquery, jsonpath and the like.
Names guesses(const Column& column, plan::Random& random, Standing row) {
  const int64 x = 3 * row.day;
  const std::string word = plan::fake_token(random);
  const std::string ring = "((0 0,1 0,1 1,0 0))";
  const Names ones(std::clamp(rows::base_typmod(column), 1, 16'000), "1");
  return {cat("g", word),
          cat("((", x, ",0),(", x + 1, ",0),(", x + 1, ",1))"),
          cat("((", x, ",0),(", x + 1, ",1))"),
          cat("<(", x, ",0),1>"),
          cat("key=>", word),
          cat("0/", random_characters(random, 8)),
          cat("POINT(", random.below(90), " 0)"),
          "POINT(0 0 0)",
          "LINESTRING(0 0,1 1)",
          "POLYGON" + ring,
          "MULTIPOINT(0 0)",
          "MULTILINESTRING((0 0,1 1))",
          cat("MULTIPOLYGON(", ring, ")"),
          cat("[", join(ones, ","), "]"),
          cat(x),
          "(0,1)",
          "$",
          "1:1:",
          "1.0.0",
          "978000000000?",
          ""};
}

}  // namespace lu::generator
// NOLINTEND(readability-magic-numbers)
