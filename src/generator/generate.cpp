#include "generator/generate.hpp"

#include "generator/generator.hpp"
#include "unit/instances.hpp"
#include "unit/store.hpp"

namespace lu::generator {
namespace {

using pg::Value;

// It changes whenever entities are generated or deleted.
uint64 salt_of(const unit::Model& model) {
  return pg::query(cat("SELECT pg_catalog.bit_xor(pg_catalog.hashtextextended(pg_catalog.concat(id), 0)) FROM ",
                       model.instance_table.label, " WHERE NOT pg_catalog.isfinite(synced_at)"))
      .at(0)[0]
      .integer();
}

// Names the columns of the constraint or the partition key that a row did not satisfy.
void explain_failed_check(const unit::Model& model, const Error& error) {
  pg::LocalSettings settings;
  settings.set("search_path", "pg_catalog, pg_temp");
  for (const pg::Row& row : pg::query(R"(
           SELECT coalesce(pg_partition_root(c.oid), c.oid)::oid, array_agg(attname::text ORDER BY attnum)
           FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_attribute ON attrelid = c.oid
           WHERE nspname = $1 AND relname = $2 AND attnum > 0 AND (
             attnum IN (SELECT unnest(conkey) FROM pg_constraint WHERE conrelid = c.oid AND conname = $3) OR
             $3 = '' AND attnum IN (SELECT unnest(partattrs) FROM pg_partitioned_table WHERE partrelid = c.oid))
           GROUP BY 1)",
                                      {Value::of(error.schema), Value::of(error.table), Value::of(error.constraint)})) {
    if (const size_t table = model.table_number(row[0].oid()); table != unit::none) {
      throw needs_expression(error.sqlstate, cat(error.message, ". ", error.detail), model.tables[table],
                             row[1].texts());
    }
  }
}

rows::KeySet stage_entities(const unit::Model& model, const Request& request, write::LocalTarget& store,
                            CurrentColumn& current) {
  Recipe recipe(model, store, request);
  Generator generator(model, store, recipe, request.seed, salt_of(model), current);
  rows::KeySet ids(model.id_columns());
  rows::KeyReader id_of(model.id_columns());
  std::deque<transform::ColumnMap> maps;
  std::deque<transform::RowMapper> mappers;
  for (const TableDef& table : model.tables) {
    mappers.emplace_back(maps.emplace_back(transform::Input::stored, table, table));
  }
  rows::RowMemory memory;
  for (uint32 entity = 0; entity < request.count; ++entity) {
    memory.next_row();
    const pg::PortableValues portable;
    generator.make_entity([&](size_t table, rows::Row row) {
      store.add(table, mappers[table].map(row), {});
      if (ids.size() == entity && !ids.insert(id_of.read(row)).second) {
        throw needs_expression(sqlstate::unique_violation, "Each entity needs an id of its own.",
                               model.tables[model.root], model.unit.id_columns);
      }
    });
  }
  return ids;
}

// Rows are staged without keys, so that they can only be inserted, and no sequence is advanced.
Names store_entities(const unit::Model& model, const Request& request, CurrentColumn& current) {
  const pg::ScratchMemory memory(CurTransactionContext);
  unit::Store store(model, std::vector<Columns>(model.tables.size()), {});
  const rows::KeySet ids = stage_entities(model, request, store, current);
  try {
    store.finish();
  } catch (const Error& error) {
    if (error.sqlstate != sqlstate::unique_violation) {
      throw;
    }
    throw Error(error.sqlstate, cat("a generated row conflicts with a stored row of table ",
                                    pg::identifier(error.schema), ".", pg::identifier(error.table)))
        .with_hint("Try another seed, or give the unique column an expression with more values.");
  }
  unit::record_generated(model, ids);
  return unit::id_texts(ids);
}

}  // namespace

Names generate(unit::Model& model, const Request& request) {
  // Calls take turns, since each continues below the keys of the one before.
  pg::call(LockDatabaseObject, Oid{ExtensionRelationId}, pg::call(get_extension_oid, "lu_population", false), uint16{1},
           ExclusiveLock);
  if (request.is_repeatable && !request.expressions.is_null()) {
    pg::query("SELECT pg_catalog.setseed($1::pg_catalog.float8 OPERATOR(pg_catalog./) 1e19)",
              {Value::of(request.seed)});
  }
  CurrentColumn current{unit::none, nullptr};
  Names ids;
  try {
    pg::subtransaction([&] {
      ids = store_entities(model, request, current);
      return pg::Outcome::keep;
    });
  } catch (const pg::CaughtError& caught) {
    const Error error = caught.to_error();
    if (const auto [table, column] = current; column != nullptr && error.sqlstate.starts_with('2')) {
      throw needs_expression(error.sqlstate, cat(error.message, "."), model.tables[table], {column->name});
    }
    if (error.sqlstate == "23514" || error.sqlstate == sqlstate::exclusion_violation) {
      explain_failed_check(model, error);
    }
    throw;
  }
  return ids;
}

}  // namespace lu::generator
