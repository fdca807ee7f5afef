#include "suggest/parents.hpp"

#include <charconv>

#include "catalog/type_shapes.hpp"
#include "plan/column_names.hpp"
#include "suggest/reading.hpp"
#include "transform/exact_cast.hpp"

namespace lu::suggest {
namespace {

constexpr size_t max_parents = 4;
// Of the sampled values, so many must have a parent. Small integers match many tables, so a guess needs more.
constexpr double needed_share = 0.5;
constexpr double needed_share_of_guess = 0.9;
// These multiply a score.
constexpr double without_values = 0.5;
constexpr double with_equal_rival = 0.7;

// The primary key of a partitioned table has the partition key after the id.
bool identifies_rows(const TableDef& table, const std::string& column) {
  return std::ranges::count(table.keys, Names{column}) > 0 ||
         (table.has_primary_key && column == "id" && std::ranges::count(table.keys.front(), column) > 0);
}

// `user_id` points at `id`, at `user_id` or at the primary key, and `country_code` at `code` or `country_code`.
const Column* find_parent_key(const TableDef& parent, const Reference& reference) {
  const Names wanted{reference.name.parent_column};
  for (const Column& column : parent.columns) {
    if (identifies_rows(parent, column.name) && &column != reference.column &&
        (column.name == reference.column->name || plan::words_of(column.name) == wanted)) {
      return &column;
    }
  }
  const bool takes_primary_key = parent.has_primary_key && parent.keys.front().size() == 1 && wanted.front() != "code";
  return takes_primary_key ? parent.find(parent.keys.front().front()) : nullptr;
}

bool can_point_at(const Column& column, const Column& key) {
  const Oid from = key_value_type(column);
  const Oid to = key.base_type;
  return &column != &key && (from == to || (rows::is_integer(from) && rows::is_exact_number(to)) ||
                             (transform::is_string(from) && transform::is_string(to)));
}

// Nothing if no key of that type has this text. No error may quote it.
std::optional<Datum> as_key(const std::string& text, Oid type) {
  if (rows::is_exact_number(type)) {
    int64 number = 0;
    const std::from_chars_result parsed = std::from_chars(text.data(), text.data() + text.size(), number);
    return parsed.ec == std::errc() && parsed.ptr == text.data() + text.size()
               ? rows::convert_exactly(Int64GetDatum(number), INT8OID, type)
               : std::nullopt;
  }
  constexpr std::string_view uuid = "00000000-0000-0000-0000-000000000000";
  const auto fits = [](char given, char wanted) {
    return wanted == '-' ? given == '-' : isxdigit(static_cast<unsigned char>(given)) != 0;
  };
  if (type == UUIDOID && !std::ranges::equal(text, uuid, fits)) {
    return std::nullopt;
  }
  return pg::Value::parse(type, text).datum();
}

// The values that are looked for in one key of one table.
class Lookup : NonCopyable {
 public:
  Lookup(const source::Source& source, const Feed& feed, const Column* key)
      : feed_(feed),
        selection_(select_columns(source, feed, {key})),
        mapper_(*selection_.map),
        key_of_({key}),
        keys_({key}) {
    selection_.link = {key};
  }

  // Returns its number, or rows::absent.
  uint32 add(const std::string& text) {
    const std::optional<Datum> value = as_key(text, selection_.link.front()->base_type);
    return value ? keys_.insert(&*value).first : rows::absent;
  }

  void add_reads(const source::Source& source, std::vector<FeedRead>& reads) {
    is_found_.resize(keys_.size());
    for (source::Statement& statement : source.select_by_keys(selection_, keys_, keys_.numbers())) {
      // It is asked once, and a partition that is attached meanwhile does no harm.
      statement.reusable = statement.reads_children = false;
      reads.push_back({&feed_, std::move(statement), [this](rows::Fields row) {
                         if (const uint32 key = keys_.find(key_of_.read(mapper_.map(row))); key != rows::absent) {
                           is_found_[key] = true;
                         }
                       }});
    }
  }

  [[nodiscard]] bool has_found(uint32 number) const { return number != rows::absent && is_found_[number]; }

 private:
  const Feed& feed_;
  source::Selection selection_;
  transform::RowMapper mapper_;
  rows::KeyReader key_of_;
  rows::KeySet keys_;
  std::vector<bool> is_found_;
};

// One parent of one reference.
struct Question {
  const Lookup* lookup;
  std::vector<uint32> numbers;  // by value
};

double share_found(const Question& question, const ValueCounts& values) {
  int64 all = 0;
  int64 found = 0;
  for (size_t i = 0; const auto& [value, count] : values) {
    all += count;
    found += question.lookup->has_found(question.numbers[i++]) ? count : 0;
  }
  return static_cast<double>(found) / static_cast<double>(all);
}

void keep_best(std::vector<Parent>& parents) {
  std::erase_if(parents, [](const Parent& parent) { return parent.score == 0; });
  std::ranges::sort(parents, {}, [](const Parent& parent) { return std::pair(-parent.score, parent.table); });
  if (parents.size() > 1) {
    parents.front().score *= parents[0].score == parents[1].score ? with_equal_rival : 1;
    parents.resize(1);
  }
}

}  // namespace

Oid key_value_type(const Column& column) {
  const TypeShape shape = catalog::shape_of(column);
  const Oid type = shape.kind == TypeShape::Kind::array ? shape.parts.front().type : shape.type;
  const bool is_usual =
      rows::is_exact_number(type) || type == UUIDOID || pg::call(TypeCategory, type) == TYPCATEGORY_STRING;
  return is_usual ? type : InvalidOid;
}

void propose_parents(const Survey& survey, Reference& reference, std::span<const infer::ParentGuess> guesses) {
  for (const infer::ParentGuess& guess : guesses) {
    const TableDef& table = survey.tables[guess.table];
    const std::vector<Feed>& feeds = survey.feeds[guess.table];
    const Column* const key = find_parent_key(table, reference);
    if (reference.parents.size() < max_parents && key != nullptr && can_point_at(*reference.column, *key) &&
        !feeds.empty() && survey.copies(feeds.front(), *key) &&
        std::ranges::count(transform::masks_of(table.oid), key->name, &transform::Mask::column) == 0) {
      reference.parents.push_back({guess.table, key, guess.score});
    }
  }
}

void confirm_parents(const Survey& survey, std::span<Reference> references) {
  std::map<std::pair<size_t, int>, Lookup> lookups;
  std::vector<Question> questions;
  for (const Reference& reference : references) {
    pg::check_for_interrupts();
    for (const Parent& parent : reference.parents) {
      const Feed& feed = survey.feeds[parent.table].front();
      Lookup& lookup =
          lookups.try_emplace({parent.table, parent.key->position}, *survey.source, feed, parent.key).first->second;
      Question& question = questions.emplace_back(Question{&lookup, {}});
      for (const auto& [value, count] : reference.values) {
        question.numbers.push_back(lookup.add(value));
      }
    }
  }
  std::vector<FeedRead> reads;
  for (auto& [key, lookup] : lookups) {
    lookup.add_reads(*survey.source, reads);
  }
  const std::set<Oid> refused = read_feeds(*survey.source, reads);
  auto question = questions.begin();
  for (Reference& reference : references) {
    for (Parent& parent : reference.parents) {
      const bool is_guess = parent.score < infer::named_score || &parent != reference.parents.data();
      if (reference.values.empty() || refused.contains(survey.tables[parent.table].oid)) {
        parent.score *= parent.score < infer::named_score ? 0 : without_values;
      } else {
        const double share = share_found(*question, reference.values);
        parent.score *= share > (is_guess ? needed_share_of_guess : needed_share) ? share : 0;
      }
      ++question;
    }
    keep_best(reference.parents);
  }
}

}  // namespace lu::suggest
