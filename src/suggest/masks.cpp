// Decides which masks to suggest: infer says what a column holds, and a trial which method it can take.
//
// Every statement runs as it is, and once all have run the guard stops no sync. No result holds a value.
#include "suggest/suggest.hpp"

#include "catalog/declared_keys.hpp"
#include "catalog/tables.hpp"
#include "catalog/type_shapes.hpp"
#include "define/script.hpp"
#include "infer/documents.hpp"
#include "source/texts.hpp"
#include "suggest/reading.hpp"
#include "suggest/trial.hpp"
#include "transform/guard.hpp"
#include "unit/masked_links.hpp"

namespace lu::suggest {
namespace {

using infer::Holds;
using infer::Personal;

constexpr size_t max_examples = 4;
constexpr size_t max_example_bytes = 4096;

enum class Form : std::uint8_t { scalar, array, json, record };

Holds holds_of(Oid type) {
  if (rows::is_exact_number(type)) {
    return Holds::number;
  }
  switch (type) {
    case DATEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
      return Holds::date;
    case INETOID:
    case CIDROID:
      return Holds::ip;
    case UUIDOID:
      return Holds::uuid;
    case BYTEAOID:
      return Holds::bytes;
    default:
      break;
  }
  // An extension's type, such as hstore, may hold any text.
  const char category = pg::call(TypeCategory, type);
  const bool is_open = type == XMLOID || (category == TYPCATEGORY_USER && !catalog::is_built_in(type));
  return category == TYPCATEGORY_STRING || is_open ? Holds::text : Holds::other;
}

// A column that is copied, and not masked as a whole.
struct Watched {
  Watched(const Column& watched, const std::shared_ptr<const transform::ColumnMasks>& masks) : column(&watched) {
    TypeShape shape = catalog::shape_of(watched);
    while (shape.kind == TypeShape::Kind::array) {
      shape = TypeShape(shape.parts.front());
      form = Form::array;
    }
    type = shape.type;
    form = type == JSONOID || type == JSONBOID        ? Form::json
           : shape.kind == TypeShape::Kind::composite ? Form::record
                                                      : form;
    holds = is_document() ? Holds::other : holds_of(type);
    paths = masks == nullptr ? paths : masked_paths(*masks, true);
  }

  [[nodiscard]] bool is_document() const { return form == Form::json || form == Form::record; }

  // Only the names of the others can tell anything.
  [[nodiscard]] bool is_worth_sampling() const {
    const bool may_be_card = (type == INT8OID || type == NUMERICOID) && !infer::is_technical_name(column->name);
    return is_document() || holds == Holds::text || type == DATEOID || may_be_card;
  }

  void add(std::string_view text, bool is_json) {
    if (text.empty()) {
      return;
    }
    const bool is_example = examples.size() < max_examples && text.size() <= max_example_bytes;
    Names elements;
    if (is_document()) {
      plan::walk_json(without_paths(text, paths), transform::encoded_character,
                      std::bind_front(&infer::DocumentTally::add, &documents));
    } else {
      for_each_scalar(text, is_json, [&](std::string_view value) {
        tally.add(value);
        if (is_example) {
          elements.emplace_back(value);
        }
      });
    }
    if (is_example && (form != Form::array || !elements.empty())) {
      examples.push_back(form == Form::array && is_json ? array_literal(elements) : std::string(text));
    }
  }

  const Column* column;
  Oid type = InvalidOid;  // of its values, or of their elements
  Form form = Form::scalar;
  Holds holds = Holds::other;
  std::vector<plan::JsonSelector> paths;  // that are masked already
  infer::Tally tally;
  infer::DocumentTally documents;
  Names examples;
};

int this_year() {
  const auto today = std::chrono::floor<std::chrono::days>(std::chrono::system_clock::now());
  return static_cast<int>(std::chrono::year_month_day(today).year());
}

// A path cannot lead into a composite, so it goes as a whole.
std::vector<infer::PathVerdict> findings_in(Watched& watched, const infer::Verdict& as_whole) {
  if (!watched.is_document()) {
    return std::vector<infer::PathVerdict>(as_whole.kind == Personal::none ? 0 : 1, {"", as_whole});
  }
  std::vector<infer::PathVerdict> findings = watched.documents.judge(watched.column->name, this_year());
  if (watched.form == Form::record && !findings.empty()) {
    return {{"", {Personal::document, cat("at ", findings.front().path, ", ", findings.front().verdict.reason)}}};
  }
  return findings;
}

std::string statement_of(const define::Call& call) { return cat("SELECT ", call.sql(), ";"); }

class MaskFinder {
 public:
  MaskFinder(const std::string& source, const std::vector<Oid>& tables, const Unit* unit)
      : survey_(source, tables, unit), watched_(tables.size()) {
    for (const Unit& user : units_with(tables)) {
      if (pg::call(has_privs_of_role, GetUserId(), user.owner)) {
        unit::for_each_compared_column(
            user, [](Oid) { return true; },
            [&](Oid table, const std::string& column, const std::string& use) {
              compared_.try_emplace({table, column}, use);
            });
      }
    }
    for (const auto& key : catalog::read_declared_keys()) {
      declared_[key.target].insert(key.columns.begin(), key.columns.end());
      const Names in_filter = catalog::filter_columns(key);
      declared_[key.target].insert(in_filter.begin(), in_filter.end());
      declared_[key.parent].insert(key.parent_columns.begin(), key.parent_columns.end());
    }
  }

  std::vector<MaskSuggestion> run() {
    std::vector<TextRead> reads;
    for (const TableDef& table : survey_.tables) {
      watch(table, reads);
    }
    read_samples(*survey_.source, reads);
    for (const TableDef& table : survey_.tables) {
      pg::check_for_interrupts();
      trial_.reset();
      suggest_for_personal_data(table);
      suggest_for_guard(table);
    }
    return std::move(suggestions_);
  }

 private:
  void watch(const TableDef& table, std::vector<TextRead>& reads) {
    const std::vector<Feed>& feeds = survey_.feeds[survey_.number_of(table)];
    std::deque<Watched>& watched = watched_[survey_.number_of(table)];
    const auto masks = transform::masks_by_column(table);
    const std::set<std::string> allowed =
        transform::is_guarded(table.oid) ? transform::guard_of(table.oid).allowed : std::set<std::string>{};
    for (size_t i = 0; i < masks.size(); ++i) {
      const Column& column = table.columns[i];
      if (std::ranges::any_of(feeds, [&](const Feed& feed) { return survey_.copies(feed, column); }) &&
          !allowed.contains(column.name) &&
          (masks[i] == nullptr || std::ranges::count(*masks[i], "", &transform::Mask::path) == 0)) {
        watched.emplace_back(column, masks[i]);
      }
    }
    for (const Feed& feed : feeds) {
      Columns columns;
      std::vector<std::pair<Watched*, bool>> receivers;
      for (Watched& one : watched) {
        if (one.is_worth_sampling() && survey_.copies(feed, *one.column)) {
          columns.push_back(one.column);
          receivers.emplace_back(&one, source::is_read_as_json(*feed.from->find(one.column->name)));
        }
      }
      const auto receive = [receivers](rows::Fields row) {
        for (size_t i = 0; i < row.size(); ++i) {
          receivers[i].first->add(text_of(row[i]), receivers[i].second);
        }
      };
      if (!columns.empty()) {
        reads.push_back({&feed, columns, receive});
      }
    }
  }

  // By a statement for the table or for one that it inherits from.
  [[nodiscard]] bool is_covered(const TableDef& table, const std::function<bool(const transform::Mask&)>& test) const {
    std::vector<Oid> line = catalog::ancestors_by_inheritance(table.oid);
    line.push_back(table.oid);
    return std::ranges::any_of(line, [&](Oid holder) {
      const auto [begin, end] = chosen_.equal_range(holder);
      return std::any_of(begin, end, [&](const auto& entry) { return test(entry.second); });
    });
  }

  void suggest_for_personal_data(const TableDef& table) {
    std::deque<Watched>& watched = watched_[survey_.number_of(table)];
    std::vector<infer::Field> fields;
    fields.reserve(watched.size());
    for (const Watched& one : watched) {
      fields.push_back({one.column->name, one.holds, &one.tally});
    }
    // A column that is masked already still says what its neighbors hold.
    const infer::Tally unsampled;
    const auto masks = transform::masks_by_column(table);
    for (size_t i = 0; i < masks.size(); ++i) {
      if (masks[i] != nullptr) {
        fields.push_back({table.columns[i].name, Holds::text, &unsampled});
      }
    }
    const bool has_masks = transform::is_guarded(table.oid);
    const std::vector<infer::Verdict> verdicts = infer::judge(table.name, fields, this_year(), has_masks);
    for (size_t i = 0; i < watched.size(); ++i) {
      for (const infer::PathVerdict& found : findings_in(watched[i], verdicts[i])) {
        const std::string& reason = found.verdict.reason;
        suggest(table, watched[i], found.path, infer::treatment_of(found.verdict.kind),
                found.path.empty() ? reason : cat("at ", found.path, ", ", reason));
      }
    }
  }

  void suggest_for_guard(const TableDef& table) {
    const bool is_guarded = transform::is_guarded(table.oid);
    if (!is_guarded && !is_covered(table, [](const transform::Mask&) { return true; })) {
      return;
    }
    const transform::Guard guard = is_guarded ? transform::guard_of(table.oid) : transform::Guard{};
    for (const Watched& watched : watched_[survey_.number_of(table)]) {
      const std::string& name = watched.column->name;
      if (!watched.paths.empty() || unmaskable_.contains(watched.column) ||
          is_covered(table, [&](const transform::Mask& mask) { return mask.column == name; })) {
        continue;
      }
      if (transform::holds_tsvector(*watched.column)) {
        suggest(table, watched, "", {}, "a tsvector may hold the words of masked columns");
      } else if (is_guarded && !guard.known.contains(name)) {
        suggestions_.push_back({table.oid, name, "",
                                "it is new in a masked table, and nothing personal was found in it",
                                statement_of({"allow_column", {table.label, name}})});
      }
    }
  }

  [[nodiscard]] std::string use_by_unit(const TableDef& table, const Column& column) const {
    for (const std::string& name : define::with_computed_columns(table.oid, column.name)) {
      for (const Relative& member : table.family) {
        if (const auto use = compared_.find({member.oid, name}); use != compared_.end()) {
          return cat("It is ", use->second, ".");
        }
      }
    }
    return {};
  }

  void suggest(const TableDef& table, const Watched& watched, const std::string& path,
               const infer::Treatment& treatment, const std::string& reason) {
    const Column& column = *watched.column;
    if (is_covered(table,
                   [&](const transform::Mask& mask) { return mask.column == column.name && mask.path == path; })) {
      return;
    }
    if (!trial_) {
      trial_.emplace(table, declared_[table.oid]);
    }
    MaskChoice choice = trial_->choose(column, path, treatment, watched.examples);
    if (std::string use = choice.mask ? use_by_unit(table, column) : ""; !use.empty()) {
      choice = {std::nullopt, std::move(use)};
    }
    if (!choice.mask) {
      // It changes what ids mean and takes empty tables, so it is left to the user.
      if (const MaskChoice as_key = trial_->choose(column, path, {"", {"key"}, treatment.example}, watched.examples);
          as_key.mask && as_key.mask->is_key()) {
        choice.obstacle += " Before any row is stored, method 'key' can mask it.";
      }
      // Whoever runs all the statements unread still sees it.
      const std::string warning =
          cat(table.label, ".", pg::identifier(column.name), " is not masked. ", choice.obstacle);
      suggestions_.push_back({table.oid, column.name, "", cat(reason, ", but it cannot be masked. ", choice.obstacle),
                              cat("SELECT ", sql_literal(warning), " AS warning;")});
      unmaskable_.insert(&column);
      return;
    }
    const transform::Mask& mask = chosen_.emplace(table.oid, *choice.mask)->second;
    const std::string method(transform::method_names.at(static_cast<size_t>(mask.method)));
    define::Call call("mask_column", {table.label, column.name, method});
    call.raw("value", mask.method == transform::Method::constant ? sql_literal(mask.value) : "").text("path", path);
    suggestions_.push_back({table.oid, column.name, method, reason, statement_of(call)});
  }

  const Survey survey_;
  std::vector<std::deque<Watched>> watched_;                     // by table
  std::map<std::pair<Oid, std::string>, std::string> compared_;  // what a unit needs a column's raw values for
  std::map<Oid, std::set<std::string>> declared_;                // the columns of declared keys
  std::optional<MaskTrial> trial_;                               // for the current table
  std::multimap<Oid, transform::Mask> chosen_;
  std::set<const Column*> unmaskable_;
  std::vector<MaskSuggestion> suggestions_;
};

}  // namespace

std::vector<MaskSuggestion> suggest_masks(const std::string& source, const Unit* unit) {
  std::vector<MaskSuggestion> suggestions;
  look_at_source([&] {
    std::vector<Oid> tables = list_tables();
    if (unit != nullptr) {
      std::erase_if(tables, [wanted = define::tables_of(*unit)](Oid table) { return !wanted.contains(table); });
    }
    suggestions = MaskFinder(source, tables, unit).run();
  });
  return suggestions;
}

}  // namespace lu::suggest
