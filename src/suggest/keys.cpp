// Decides which keys to suggest: names propose them, and types and sampled values confirm them.
//
// The source is asked for samples of the columns, then for the classes of tables that hold several, if a polymorphic
// key needs them, and last for the parents.
#include "suggest/suggest.hpp"

#include "catalog/declared_keys.hpp"
#include "catalog/tables.hpp"
#include "define/masking.hpp"
#include "define/script.hpp"
#include "source/texts.hpp"
#include "suggest/parents.hpp"
#include "suggest/reading.hpp"

namespace lu::suggest {
namespace {

// Rails keeps the class of each row here, in a table that holds several.
constexpr std::string_view class_column_name = "type";
constexpr double subclass_score = 0.95;

bool is_array(const Column& column) { return pg::call(get_element_type, column.base_type) != InvalidOid; }

bool may_hold_class(const Column& column) {
  const char category = pg::call(TypeCategory, column.base_type);
  return category == TYPCATEGORY_STRING || category == TYPCATEGORY_ENUM;
}

// Applications write a zero for "none".
void count_value(ValueCounts& counts, std::string_view value) {
  if (!value.empty() && value != "0") {
    ++counts[std::string(value)];
  }
}

// A column whose name is that of a key.
struct Candidate {
  Reference plain;
  const Column* class_column = nullptr;
  std::map<std::string, ValueCounts> by_class{};
};

class KeyFinder {
 public:
  explicit KeyFinder(const std::string& source) : survey_(source, list_tables()) {
    for (const TableDef& table : survey_.tables) {
      names_.add(table.schema, table.name);
    }
    for (const auto& key : catalog::read_declared_keys()) {
      known_.emplace(key.target, KnownKey{key.columns, key.parent, key.filter});
    }
    for (const TableDef& table : survey_.tables) {
      for (const ForeignKey& key : table.foreign_keys) {
        if (key.child_table.root == table.oid) {
          known_.emplace(table.oid, KnownKey{key.child_columns, key.parent_table.root, ""});
        }
      }
    }
  }

  std::vector<KeySuggestion> run() {
    std::vector<TextRead> reads;
    for (const std::vector<Feed>& feeds : survey_.feeds) {
      if (!feeds.empty()) {
        add_candidates(feeds.front(), reads);
      }
    }
    read_samples(*survey_.source, reads);
    find_subclasses();
    std::vector<Reference> references;
    for (Candidate& candidate : candidates_) {
      add_references(candidate, references);
    }
    confirm_parents(survey_, references);
    std::vector<KeySuggestion> suggestions;
    for (const Reference& reference : references) {
      if (!reference.parents.empty() && !is_known(reference)) {
        const KeySuggestion& made = suggestions.emplace_back(suggestion_for(reference));
        known_.emplace(made.table, KnownKey{{made.column}, made.parent, made.filter});
      }
    }
    return suggestions;
  }

 private:
  struct KnownKey {
    Names columns;
    Oid parent;
    std::string filter;
  };

  // A table has the keys of those that it inherits from.
  [[nodiscard]] bool has_known_key(const TableDef& table, const std::function<bool(const KnownKey&)>& test) const {
    std::vector<Oid> line = catalog::ancestors_by_inheritance(table.oid);
    line.push_back(table.oid);
    return std::ranges::any_of(line, [&](Oid holder) {
      const auto [begin, end] = known_.equal_range(holder);
      return std::any_of(begin, end, [&](const auto& entry) { return test(entry.second); });
    });
  }

  [[nodiscard]] bool is_known(const Reference& reference) const {
    return has_known_key(*reference.table, [&](const KnownKey& key) {
      return key.parent == survey_.tables[reference.parents.front().table].oid &&
             std::ranges::count(key.columns, reference.column->name) > 0 &&
             (key.filter.empty() || reference.class_column == nullptr ||
              key.filter.find(sql_literal(reference.class_name)) != std::string::npos);
    });
  }

  [[nodiscard]] std::optional<Candidate> candidate_for(const Feed& feed, const Column& column) const {
    const TableDef& table = *feed.table;
    const auto is_usable = [&](const Column& one) {
      return survey_.copies(feed, one) && !define::has_mask_on(transform::masks_of(table.oid), one.name);
    };
    const auto is_its_key = [&](const KnownKey& key) {
      return key.filter.empty() && key.columns == Names{column.name};
    };
    const std::optional<infer::KeyName> name = infer::key_name(table.name, column.name);
    if (!name || key_value_type(column) == InvalidOid || (name->is_plural && !is_array(column)) || !is_usable(column) ||
        has_known_key(table, is_its_key)) {
      return std::nullopt;
    }
    Candidate candidate{{&table, &column, *name}};
    for (const Column& other : table.columns) {
      if (infer::names_type_of(*name, other.name) && may_hold_class(other) && is_usable(other)) {
        candidate.class_column = &other;
      }
    }
    std::vector<infer::ParentGuess> guesses = names_.parents_of(survey_.number_of(table), *name);
    if (!guesses.empty() && &survey_.tables[guesses.front().table] == &table && table.has_primary_key &&
        table.keys.front() == Names{column.name}) {  // customer.customer_id
      return std::nullopt;
    }
    // owner_id beside owner_type is no user's, and parent_id beside parent_type not of its own table.
    std::erase_if(
        guesses, [&](const infer::ParentGuess& guess) { return candidate.class_column != nullptr && guess.score < 1; });
    propose_parents(survey_, candidate.plain, guesses);
    return candidate.class_column == nullptr && candidate.plain.parents.empty() ? std::nullopt
                                                                                : std::optional(candidate);
  }

  void add_candidates(const Feed& feed, std::vector<TextRead>& reads) {
    Columns columns;
    std::vector<std::pair<ValueCounts*, bool>> counts;
    for (const Column& column : feed.table->columns) {
      std::optional<Candidate> found = candidate_for(feed, column);
      if (!found) {
        continue;
      }
      Candidate* const candidate = &candidates_.emplace_back(std::move(*found));
      const bool is_json = source::is_read_as_json(*feed.from->find(column.name));
      if (candidate->class_column == nullptr) {
        columns.push_back(&column);
        counts.emplace_back(&candidate->plain.values, is_json);
        continue;
      }
      const auto receive = [candidate, is_json](rows::Fields row) {
        for_each_scalar(text_of(row[1]), is_json, [&](std::string_view value) {
          count_value(candidate->plain.values, value);
          count_value(candidate->by_class[std::string(text_of(row[0]))], value);
        });
      };
      reads.push_back({&feed, {candidate->class_column, &column}, receive, true});
    }
    const auto receive = [counts](rows::Fields row) {
      for (size_t i = 0; i < row.size(); ++i) {
        for_each_scalar(text_of(row[i]), counts[i].second, std::bind_front(count_value, std::ref(*counts[i].first)));
      }
    };
    if (!columns.empty()) {
      reads.push_back({&feed, columns, receive});
    }
  }

  [[nodiscard]] std::vector<infer::ParentGuess> tables_of_class(const TableDef& child, const std::string& name) const {
    std::vector<infer::ParentGuess> guesses = names_.tables_of_class(survey_.number_of(child), name);
    const auto place =
        std::ranges::find_if(guesses, [](const infer::ParentGuess& guess) { return guess.score < subclass_score; });
    if (const auto holders = subclasses_.find(name); holders != subclasses_.end()) {
      guesses.insert(place, holders->second.begin(), holders->second.end());
    }
    // A table may be found both ways.
    std::set<size_t> seen;
    std::erase_if(guesses, [&](const infer::ParentGuess& guess) { return !seen.insert(guess.table).second; });
    return guesses;
  }

  // For classes that have no table of their own name.
  void find_subclasses() {
    for (const Candidate& candidate : candidates_) {
      for (const auto& [name, values] : candidate.by_class) {
        const std::vector<infer::ParentGuess> guesses = tables_of_class(*candidate.plain.table, name);
        if (!name.empty() && (guesses.empty() || guesses.front().score < subclass_score)) {
          subclasses_[name];
        }
      }
    }
    std::vector<TextRead> reads;
    for (size_t table = 0; table < survey_.tables.size() && !subclasses_.empty(); ++table) {
      const Column* const column = survey_.tables[table].find(class_column_name);
      const std::vector<Feed>& feeds = survey_.feeds[table];
      const auto receive = [this, table](rows::Fields row) {
        const auto holders = subclasses_.find(text_of(row[0]));
        if (holders != subclasses_.end() &&
            std::ranges::count(holders->second, table, &infer::ParentGuess::table) == 0) {
          holders->second.push_back({table, subclass_score});
        }
      };
      if (column != nullptr && may_hold_class(*column) && !feeds.empty() && survey_.copies(feeds.front(), *column)) {
        reads.push_back({&feeds.front(), {column}, receive, true});
      }
    }
    read_samples(*survey_.source, reads);
  }

  // account_type beside account_id may be a mere attribute. Then few of its values name a table.
  void add_references(Candidate& candidate, std::vector<Reference>& references) const {
    const Reference& plain = candidate.plain;
    std::vector<Reference> polymorphic;
    for (auto& [name, values] : candidate.by_class) {
      Reference reference{plain.table, plain.column, plain.name, std::move(values), candidate.class_column, name};
      propose_parents(survey_, reference, tables_of_class(*plain.table, name));
      if (!reference.parents.empty()) {
        polymorphic.push_back(std::move(reference));
      }
    }
    if (!plain.parents.empty() && polymorphic.size() * 2 <= candidate.by_class.size()) {
      references.push_back(std::move(candidate.plain));
    } else {
      std::ranges::move(polymorphic, std::back_inserter(references));
    }
  }

  // A row that only mentions another, or lists it among many, is not owned by it. Such keys would soon bring in all
  // rows.
  [[nodiscard]] KeySuggestion suggestion_for(const Reference& reference) const {
    const Parent& found = reference.parents.front();
    const TableDef& parent = survey_.tables[found.table];
    const std::string& column = reference.column->name;
    const std::string filter = reference.class_column == nullptr ? ""
                                                                 : cat(pg::identifier(reference.class_column->name),
                                                                       " = ", sql_literal(reference.class_name));
    const bool is_primary = parent.has_primary_key && parent.keys.front() == Names{found.key->name};
    const bool is_owned =
        !is_array(*reference.column) && (reference.column->not_null || !infer::only_mentions(reference.name));
    define::Call call("declare_key", {reference.table->label, column_argument(column), parent.label});
    call.text("parent_columns", is_primary ? "" : column_argument(found.key->name))
        .text("filter", filter)
        .raw("owned", is_owned ? "" : "false");
    return {reference.table->oid, column, parent.oid, filter, found.score, cat("SELECT ", call.sql(), ";")};
  }

  // A name that could be taken for a list is given as one.
  static std::string column_argument(const std::string& name) {
    return name.find_first_of("{,\" ") == std::string::npos ? name : array_literal({&name, 1});
  }

  const Survey survey_;
  infer::TableNames names_;
  std::multimap<Oid, KnownKey> known_;  // by the table that they leave
  std::deque<Candidate> candidates_;
  std::map<std::string, std::vector<infer::ParentGuess>, std::less<>> subclasses_;
};

}  // namespace

std::vector<KeySuggestion> suggest_keys(const std::string& source) {
  std::vector<KeySuggestion> suggestions;
  look_at_source([&] { suggestions = KeyFinder(source).run(); });
  return suggestions;
}

}  // namespace lu::suggest
