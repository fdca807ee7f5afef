#include "generator/generate.hpp"

#include "generator/generator.hpp"
#include "unit/instances.hpp"
#include "unit/store.hpp"

namespace lu::generator {
namespace {

using pg::Value;

// It differs between units, and changes whenever entities are generated. An id that counts down spares the scan.
uint64 salt_of(const unit::Model& model, const Recipe& recipe) {
  const std::string& name = model.unit.name;
  const uint64 of_unit =
      hash_bytes_extended(reinterpret_cast<const unsigned char*>(name.data()), static_cast<int>(name.size()), 0);
  for (const Column* id : model.id_columns()) {
    if (const std::optional<int64> last_key = recipe.tables[model.root].columns[id->position].last_key;
        last_key && *last_key < recipe.tables[model.root].columns[id->position].key_ceiling) {
      return of_unit ^ static_cast<uint64>(*last_key);
    }
  }
  const std::string id = join(unit::stored_id_names(model.id_columns().size()));
  return of_unit ^
         static_cast<uint64>(ask_catalogs(cat("SELECT bit_xor(hashtextextended(concat(", id, "), 0)) FROM ",
                                              model.instance_table.from_sql, " WHERE NOT isfinite(synced_at)"),
                                          {})
                                 .at(0)[0]
                                 .integer());
}

// Names the columns of the constraint or the partition key that a row did not satisfy, as after a trigger.
void explain_failed_check(const unit::Model& model, const Error& error) {
  for (const pg::Row& row :
       ask_catalogs(R"(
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

rows::KeySet stage_entities(const unit::Model& model, const Request& request, write::LocalTarget& store) {
  Recipe recipe(model, store, request);
  Generator generator(model, recipe, store.snapshot, request.seed, salt_of(model, recipe));
  rows::KeySet ids(model.id_columns());
  rows::KeyReader id_of(model.id_columns());
  std::deque<transform::ColumnMap> maps;
  std::deque<transform::RowMapper> mappers;
  for (const TableDef& table : model.tables) {
    mappers.emplace_back(maps.emplace_back(transform::Input::stored, table, table));
  }
  for (uint32 entity = 0; entity < request.count; ++entity) {
    const pg::ScratchMemory memory;
    const pg::PortableValues portable;
    generator.make_entity([&](size_t table, rows::Row row, bool is_root) {
      store.add(table, mappers[table].map(row), {});
      if (const rows::Key id = is_root ? id_of.read(row) : nullptr;
          is_root && (id == nullptr || !ids.insert(id).second)) {
        throw needs_expression(sqlstate::unique_violation, "Each entity needs an id of its own.",
                               model.tables[model.root], model.unit.id_columns);
      }
    });
  }
  generator.report_empty_tables();
  return ids;
}

// Rows are staged without keys, so that they can only be inserted, and no sequence is advanced.
Names store_entities(const unit::Model& model, const Request& request) {
  const pg::ScratchMemory memory(CurTransactionContext);
  unit::Store store(model, std::vector<Columns>(model.tables.size()), {});
  const rows::KeySet ids = stage_entities(model, request, store);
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
  Names ids;
  try {
    pg::subtransaction([&] {
      ids = store_entities(model, request);
      return pg::Outcome::keep;
    });
  } catch (const pg::CaughtError& caught) {
    const Error error = caught.to_error();
    if (error.sqlstate == "23514" || error.sqlstate == sqlstate::exclusion_violation) {
      explain_failed_check(model, error);
    }
    throw;
  }
  return ids;
}

}  // namespace lu::generator
