// Counts the stored rows that hold a copy of a source's value which is masked elsewhere.
//
// The stored texts are read once to preview them, and again whenever the values that may have copies fill the memory,
// which most calls see only at the end. What is masked is not searched, since a made-up name may be a real one too.
#include "suggest/suggest.hpp"

#include "catalog/tables.hpp"
#include "catalog/type_shapes.hpp"
#include "define/edit.hpp"
#include "infer/copies.hpp"
#include "infer/personal.hpp"
#include "source/texts.hpp"
#include "suggest/reading.hpp"
#include "transform/guard.hpp"

namespace lu::suggest {
namespace {

bool may_hold_text(const Column& column) {
  const TypeShape shape = catalog::shape_of(column);
  return shape.kind == TypeShape::Kind::array || catalog::has_part(shape, [](const TypeShape& part) {
           if (part.kind != TypeShape::Kind::scalar) {
             return false;
           }
           const char category = pg::call(TypeCategory, part.type);
           return category == TYPCATEGORY_STRING || category == TYPCATEGORY_NETWORK ||
                  (category == TYPCATEGORY_USER && !catalog::is_built_in(part.type)) || part.type == JSONOID ||
                  part.type == JSONBOID || part.type == XMLOID || part.type == TSVECTOROID;
         });
}

// Serial keys take every shorter number, so any postal code would be a copy of one.
constexpr size_t min_digits_of_key = 7;

bool replaces_words(const transform::Mask& mask) {
  return mask.method != transform::Method::digits && mask.method != transform::Method::function;
}

std::string column_label(const TableDef& table, const Column& column) {
  return cat(table.label, ".", pg::identifier(column.name));
}

bool may_read(const TableDef& table, const Column& column) {
  return pg::call(pg_class_aclcheck, table.oid, GetUserId(), AclMode{ACL_SELECT}) == ACLCHECK_OK ||
         pg::call(pg_attribute_aclcheck, table.oid, static_cast<AttrNumber>(column.position + 1), GetUserId(),
                  AclMode{ACL_SELECT}) == ACLCHECK_OK;
}

std::string_view in_utf8(std::string_view text) {
  const int encoding = GetDatabaseEncoding();
  if (encoding == PG_UTF8 || encoding == PG_SQL_ASCII) {
    return text;
  }
  const char* const converted = pg::call(pg_server_to_any, text.data(), static_cast<int>(text.size()), int{PG_UTF8});
  return converted == text.data() ? text : converted;
}

// A stored column that is searched.
struct Haystack {
  const TableDef* table;
  const Column* column;
  bool is_json;
  std::vector<plan::JsonSelector> masked;
  size_t next_row = 0;
  std::map<uint32, std::vector<bool>> copies{};  // by origin and row
};

class LeakFinder {
 public:
  LeakFinder(const std::string& source, const std::vector<LocalRelation>& relations, const std::vector<Oid>& masked)
      : survey_(source, masked), finder_(static_cast<size_t>(maintenance_work_mem) * 1024) {
    std::vector<Oid> usable;
    for (const LocalRelation& relation : relations) {
      if (relation.is_in_usable_schema) {
        usable.push_back(relation.oid);
      } else {
        unsearched_.push_back(catalog::table_label(relation.oid));
      }
    }
    stored_ = catalog::read_tables(usable);
    for (const TableDef& table : stored_) {
      add_haystacks(table);
    }
  }

  std::vector<Leak> run() {
    pg::LocalSettings settings;
    settings.set("synchronize_seqscans", "off");  // each scan numbers the rows alike
    scan([&](Haystack& /*haystack*/, std::string_view text) { finder_.preview(text); });
    std::vector<TextRead> reads;
    for (const std::vector<Feed>& feeds : survey_.feeds) {
      for (const Feed& feed : feeds) {
        add_masked_columns(feed, reads);
      }
    }
    read_whole(*survey_.source, reads);
    search();
    if (!unsearched_.empty()) {
      pg::report(WARNING, Error(sqlstate::warning, cat("not all of table ", short_list(unsearched_), " was searched"))
                              .with_hint("Call it as a role that may read all rows and columns."));
    }
    std::vector<Leak> leaks;
    for (const Haystack& haystack : haystacks_) {
      for (const auto& [origin, rows] : haystack.copies) {
        if (origins_[origin] != column_label(*haystack.table, *haystack.column)) {
          leaks.push_back({haystack.table->oid, haystack.column->name, std::count(rows.begin(), rows.end(), true),
                           origins_[origin]});
        }
      }
    }
    return leaks;
  }

 private:
  void add_haystacks(const TableDef& table) {
    const auto masks = transform::masks_by_column(table);
    std::set<std::string> made_up;
    for (const transform::Mask& mask : transform::masks_of(table.oid)) {
      if (mask.path.empty() && replaces_words(mask)) {
        std::ranges::copy(define::with_computed_columns(table.oid, mask.column), std::inserter(made_up, made_up.end()));
      }
    }
    const size_t first = haystacks_.size();
    bool is_complete = true;
    Columns columns;
    for (size_t i = 0; i < masks.size(); ++i) {
      const Column& column = table.columns[i];
      if (made_up.contains(column.name) || !may_hold_text(column)) {
        continue;
      }
      if (!may_read(table, column)) {
        is_complete = false;
        continue;
      }
      transform::ColumnMasks hidden = masks[i] == nullptr ? transform::ColumnMasks{} : *masks[i];
      std::erase_if(hidden, [](const transform::Mask& mask) { return mask.path.empty(); });
      columns.push_back(&column);
      haystacks_.push_back({&table, &column, source::is_read_as_json(column), masked_paths(hidden, true)});
    }
    if (!is_complete || (!columns.empty() && pg::call(check_enable_rls, table.oid, InvalidOid, true) == RLS_ENABLED)) {
      unsearched_.push_back(table.label);
    }
    if (!columns.empty()) {
      const Feed& feed = stored_feeds_.emplace_back(Feed{&table, std::make_shared<const TableDef>(table)});
      scans_.push_back({&feed, columns, [this, first](rows::Fields row) { receive_stored(first, row); }});
    }
  }

  void receive_stored(size_t first, rows::Fields row) {
    for (size_t i = 0; i < row.size(); ++i) {
      Haystack& haystack = haystacks_[first + i];
      const std::string_view text = text_of(row[i]);
      if (haystack.is_json && !text.empty()) {
        plan::walk_json(without_paths(text, haystack.masked), transform::encoded_character,
                        [&](auto /*place*/, plan::JsonPart part, const std::string& scalar) {
                          if (part != plan::JsonPart::boolean) {
                            visit_(haystack, in_utf8(scalar));
                          }
                        });
      } else if (!text.empty()) {
        visit_(haystack, in_utf8(text));
      }
      ++haystack.next_row;
    }
  }

  void scan(std::function<void(Haystack&, std::string_view)> visit) {
    visit_ = std::move(visit);
    for (Haystack& haystack : haystacks_) {
      haystack.next_row = 0;
    }
    read_whole(*source::local_source(), scans_);
  }

  void search() {
    if (finder_.is_empty()) {
      return;
    }
    scan([&](Haystack& haystack, std::string_view text) {
      finder_.find(text, [&](uint32 origin) {
        std::vector<bool>& rows = haystack.copies[origin];
        rows.resize(std::max(rows.size(), haystack.next_row + 1));
        rows[haystack.next_row] = true;
      });
    });
    finder_.forget_values();
  }

  // Each of a column's masks is an origin.
  struct MaskedColumn {
    bool is_json;
    std::vector<plan::JsonSelector> paths;
    std::vector<uint32> origins;
    size_t min_length = 1;
  };

  void add_masked_columns(const Feed& feed, std::vector<TextRead>& reads) {
    const TableDef& table = *feed.table;
    const auto masks = transform::masks_by_column(table);
    Columns columns;
    std::vector<MaskedColumn> masked;
    for (size_t i = 0; i < masks.size(); ++i) {
      const Column& column = table.columns[i];
      // A tsvector is made of other columns' words, which are masked or else no secret.
      if (masks[i] == nullptr || !survey_.copies(feed, column) || transform::holds_tsvector(column)) {
        continue;
      }
      columns.push_back(&column);
      const bool is_json = source::is_read_as_json(*feed.from->find(column.name)) || !masks[i]->back().path.empty();
      masked.push_back({is_json, masked_paths(*masks[i], false), {}});
      if (masks[i]->back().is_key() && rows::is_integer(column.base_type)) {
        masked.back().min_length = min_digits_of_key;
      }
      for (const transform::Mask& mask : *masks[i]) {
        const std::string label = cat(column_label(table, column), mask.path.empty() ? "" : " ", mask.path);
        const auto known = std::ranges::find(origins_, label);
        masked.back().origins.push_back(known - origins_.begin());
        if (known == origins_.end()) {
          origins_.push_back(label);
        }
      }
    }
    const auto receive = [this, masked](rows::Fields row) {
      for (size_t i = 0; i < row.size(); ++i) {
        add_values(masked[i], text_of(row[i]));
      }
      if (finder_.is_full()) {
        search();
      }
    };
    if (!columns.empty()) {
      reads.push_back({&feed, columns, receive});
    }
  }

  void add_values(const MaskedColumn& column, std::string_view text) {
    if (text.size() < column.min_length) {
      return;
    }
    if (!column.is_json) {
      return finder_.add(in_utf8(text), column.origins.front());
    }
    plan::rewrite_json(text, column.paths, transform::encoded_character,
                       [&](size_t path, plan::JsonPart part, const std::string& value) {
                         if (part == plan::JsonPart::key ? infer::kind_of_value(value) != infer::Personal::none
                                                         : part != plan::JsonPart::boolean) {
                           finder_.add(in_utf8(value), column.origins[path]);
                         }
                         return std::optional<std::string>();
                       });
  }

  const Survey survey_;
  infer::CopyFinder finder_;
  Names origins_;
  std::vector<TableDef> stored_;
  std::deque<Feed> stored_feeds_;
  std::vector<Haystack> haystacks_;
  std::vector<TextRead> scans_;
  std::function<void(Haystack&, std::string_view)> visit_;  // of the running scan
  Names unsearched_;
};

}  // namespace

std::vector<Leak> find_leaks(const std::string& source) {
  std::vector<Leak> leaks;
  source::find_source(source);  // a wrong name is an error also where nothing is masked
  look_at_source([&] {
    const std::vector<LocalRelation> relations = list_relations();
    std::vector<Oid> masked;
    for (const LocalRelation& relation : relations) {
      if (relation.is_in_usable_schema && transform::is_guarded(relation.oid)) {
        masked.push_back(relation.oid);
      }
    }
    leaks = masked.empty() ? leaks : LeakFinder(source, relations, masked).run();
  });
  return leaks;
}

}  // namespace lu::suggest
