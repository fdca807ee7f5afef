// Decides which tables are compared, and which of them are the same table on both sides.
//
// Tables match by name, so one that was renamed is dropped and created. So is one that is partitioned in another way,
// since no ALTER can change that. A partition goes with its root, in whatever schema it is.
#include "migrate/steps.hpp"

namespace lu::migrate {
namespace {

std::set<std::string> chosen_schemas(const Diff& diff, const Names& given) {
  std::set<std::string> known(diff.source.raw_schemas.begin(), diff.source.raw_schemas.end());
  known.insert(diff.local.raw_schemas.begin(), diff.local.raw_schemas.end());
  const Names names(known.begin(), known.end());
  std::set<std::string> schemas;
  for (const std::string& name : given) {
    if (trimmed(name) == "*") {
      schemas.insert(diff.source.raw_schemas.begin(), diff.source.raw_schemas.end());
      continue;
    }
    const std::optional<std::string> schema = match_name(names, name);
    if (!schema) {
      throw Error("3F000", cat("there is no schema ", in_quotes(name), " to compare"))
          .with_hint(
              cat("This database and server ", in_quotes(diff.server.server.name), " have: ", short_list(names), "."));
    }
    schemas.insert(*schema);
  }
  return schemas;
}

bool is_chosen(const Diff& diff, const Request& request, const Definitions& side, const Table& table) {
  const Table* root = &table;
  for (const std::string& name : table.line) {
    const Table* const member = side.find(name);
    const auto excludes = [&](const catalog::TablePattern& pattern) {
      return pattern.matches(member->raw_schema, member->raw_name);
    };
    if (member == nullptr || std::ranges::any_of(request.excluded, excludes)) {
      return false;
    }
    root = table.bound.empty() ? root : member;
  }
  return !root->is_in_extension && diff.raw_schemas.contains(root->raw_schema);
}

bool is_partitioned_otherwise(const Diff& diff, const Table& local) {
  const auto differs = [&](const std::string& name) {
    const Table* const here = diff.local.find(name);
    const Table* const there = diff.source.find(name);
    return here != nullptr && there != nullptr && here->partition_key != there->partition_key;
  };
  return local.bound.empty() ? differs(local.name) : std::ranges::any_of(local.line, differs);
}

// Ties `table` to those of its parents that `other` is not tied to in the same way, or else unties it from them.
void change_parents(Diff& diff, const Table& table, const Table& other, Phase phase) {
  const bool ties = phase == Phase::attach;
  for (const std::string& parent : table.parents) {
    if (table.bound == other.bound && std::ranges::count(other.parents, parent) > 0) {
      continue;
    }
    if (table.bound.empty()) {
      diff.add(phase, {table.name, ties ? "inherit" : "no inherit",
                       cat("ALTER TABLE ", table.name, ties ? " INHERIT " : " NO INHERIT ", parent, ";")});
    } else if (ties) {
      diff.add(phase, {table.name, "attach partition",
                       cat("ALTER TABLE ", parent, " ATTACH PARTITION ", table.name, " ", table.bound, ";")});
    } else {
      diff.add(phase,
               {table.name, "detach partition", cat("ALTER TABLE ", parent, " DETACH PARTITION ", table.name, ";")});
    }
  }
}

}  // namespace

void pair_tables(Diff& diff, const Request& request) {
  diff.raw_schemas = chosen_schemas(diff, request.schemas);
  for (const auto& [name, table] : diff.source.tables) {
    pg::check_for_interrupts();
    Pair& pair = diff.pairs[name] = {&table, diff.local.find(name), is_chosen(diff, request, diff.source, table)};
    if (pair.is_compared && pair.local != nullptr && is_partitioned_otherwise(diff, *pair.local)) {
      diff.dropped.push_back(std::exchange(pair.local, nullptr));
    }
    if (pair.is_compared) {
      diff.compared.push_back(&pair);
    }
  }
  for (const auto& [name, table] : diff.local.tables) {
    if (diff.find(name) == nullptr && is_chosen(diff, request, diff.local, table)) {
      diff.dropped.push_back(&table);
    }
  }
  std::ranges::stable_sort(diff.compared, {}, [](const Pair* pair) { return pair->source->line.size(); });
  std::ranges::stable_sort(diff.dropped, std::greater(), [](const Table* table) { return table->line.size(); });
}

// A table that was renamed on the source still has the indexes and sequences of its old name.
bool has_taken_name(const Diff& diff, const Table& table) {
  const Definitions& here = diff.local;
  return here.has_relation(table.name) || here.names.contains({TypeRelationId, table.name}) ||
         std::ranges::any_of(table.columns, [&](const auto& column) { return here.has_relation(column.sequence); }) ||
         std::ranges::any_of(table.parts, [&](const Part& part) {
           return part.kind != Part::foreign_key && here.has_relation(part.index);
         });
}

void compare_tables(Diff& diff) {
  for (const Table* const table : diff.dropped) {
    diff.add(Phase::drop_table, {table->name, "drop table", cat("DROP TABLE ", table->name, " CASCADE;")});
  }
  for (const Pair* const pair : diff.compared) {
    if (pair->local != nullptr) {
      change_parents(diff, *pair->local, *pair->source, Phase::detach);
      change_parents(diff, *pair->source, *pair->local, Phase::attach);
    }
  }
}

}  // namespace lu::migrate
