// Which entities a task is about.
#include "testdata/task.hpp"

#include <random>

#include "pg/user_sql.hpp"
#include "sync/sync.hpp"

namespace lu::testdata {
namespace {

using plan::Action;

Names canonical(const unit::Model& model, const Names& ids) { return unit::id_texts(unit::id_set(model, ids)); }

Names ids_of_query(const unit::Model& model, const std::string& query) {
  Names ids;
  sync::list_query_ids(model, query, [&](std::string id) {
    ids.push_back(std::move(id));
    unit::check_id_count(model, std::ssize(ids));
  });
  return canonical(model, ids);
}

// Those whose root row in the store matches.
Names matching(const unit::Model& model, const Names& ids, const std::string& condition) {
  if (condition.empty()) {
    return ids;
  }
  const TableDef& root = model.tables[model.root];
  const rows::KeySet candidates = unit::id_set(model, ids);
  const std::string id = join(model.unit.id_columns, ", ", [](const std::string& name) { return sql_name(name); });
  rows::KeySet found(model.id_columns());
  for (const pg::Row& row :
       pg::query(cat("SELECT ", id, " FROM ", root.inherited ? "ONLY " : "", sql_name(root.schema, root.name),
                     " WHERE (", id, ") IN (", unit::select_ids_sql(model), ") AND ", pg::parenthesized(condition)),
                 unit::id_arrays(candidates), pg::HeldSnapshot::of_statement().get())) {
    std::vector<Datum> key;
    std::ranges::transform(row, std::back_inserter(key), &pg::Value::datum);
    found.insert(key.data());
  }
  return unit::id_texts(found);
}

class Draw {
 public:
  Draw(const Request& request, const Names& held)
      : count_(request.count), random_(request.seed), excluded_(held.begin(), held.end()) {}

  void take_from(Names ids) {
    std::ranges::sort(ids);
    std::ranges::shuffle(ids, random_);
    for (size_t i = 0; i < ids.size() && !is_complete(); ++i) {
      if (excluded_.insert(ids[i]).second) {
        taken.push_back(std::move(ids[i]));
      }
    }
  }
  [[nodiscard]] bool is_complete() const { return std::ssize(taken) == count_; }
  // So many candidates are enough, whichever of them have to be passed over.
  [[nodiscard]] int64 enough() const { return count_ + std::ssize(excluded_); }

  Names taken;

 private:
  int64 count_;
  std::mt19937_64 random_;
  std::set<std::string> excluded_;
};

Names random_ids(unit::Model& model, const Request& request, const Placements* placements,
                 const unit::Version* version) {
  const Action action = request.shape.action;
  const Oid may_hold = action == Action::reserve ? InvalidOid : request.caller;
  Draw draw(request, placements == nullptr ? Names{} : placements->held_ids(may_hold));
  bool reads_source = request.shape.policy != plan::SyncPolicy::never;
  if (placements != nullptr && action != Action::load) {
    draw.take_from(matching(model, placements->loaded_ids(), request.condition));
    reads_source = reads_source && action == Action::reserve;
  } else if (version != nullptr && action == Action::load) {
    draw.take_from(matching(model, version->ids(), request.condition));
    reads_source = false;
  } else if (!reads_source) {
    draw.take_from(matching(model, unit::id_texts(unit::read_stored_ids(model)), request.condition));
  }
  if (reads_source && !draw.is_complete()) {
    draw.take_from(canonical(model, sync::source_ids(model, request.condition, draw.enough(), request.seed)));
  }
  if (!draw.is_complete()) {
    pg::report(NOTICE, Error(sqlstate::success, cat("found only ", draw.taken.size(), " of the ", request.count,
                                                    " entities that were asked for")));
  }
  return std::move(draw.taken);
}

}  // namespace

Names choose_ids(unit::Model& model, const Request& request, const Placements* placements,
                 const unit::Version* version) {
  if (request.shape.query) {
    return ids_of_query(model, request.query);
  }
  if (request.shape.count) {
    return random_ids(model, request, placements, version);
  }
  return request.shape.ids || version == nullptr ? request.ids : version->ids();
}

Names spelled_as_known(const unit::Model& model, Names ids, const std::function<Names()>& known_ids) {
  const auto has_one_spelling = [](const Column* id) {
    return rows::is_integer(id->base_type) || id->base_type == UUIDOID ||
           ((id->base_type == TEXTOID || id->base_type == VARCHAROID) &&
            pg::call(get_collation_isdeterministic, id->collation));
  };
  if (std::ranges::all_of(model.id_columns(), has_one_spelling)) {
    return ids;
  }
  const rows::KeySet known = unit::id_set(model, known_ids());
  const Names spellings = unit::id_texts(known);
  const rows::KeySet given = unit::id_set(model, ids);
  for (uint32 number = 0; number < given.size(); ++number) {
    if (const uint32 found = known.find(given[number]); found != rows::absent) {
      ids[number] = spellings[found];
    }
  }
  return ids;
}

Names ids_on_source(unit::Model& model, const Names& ids) {
  if (ids.empty()) {
    return {};
  }
  return canonical(model, sync::source_ids(model, unit::has_id_sql(model, ids), std::nullopt));
}

}  // namespace lu::testdata
