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

class Generation {
 public:
  Generation(const unit::Model& model, const Request& request) : model_(model), request_(request) {}

  // Rows are staged without keys, so that they can only be inserted, and no sequence is advanced.
  Names run() {
    const pg::Memory memory(CurTransactionContext);
    const pg::UseMemory use(memory);
    unit::Store store(model_, std::vector<Columns>(model_.tables.size()), {});
    Recipe recipe(model_, store, request_);
    rows::KeySet ids(model_.id_columns());
    make_entities(store, recipe, ids);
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
    unit::record_generated(model_, ids);
    return unit::id_texts(ids);
  }

  CurrentColumn current{unit::none, nullptr};

 private:
  void make_entities(write::LocalTarget& store, Recipe& recipe, rows::KeySet& ids) {
    Generator generator(model_, store, recipe, request_.seed, salt_of(model_), current);
    rows::KeyReader id_of(model_.id_columns());
    std::deque<transform::ColumnMap> maps;
    std::deque<transform::RowMapper> mappers;
    for (const TableDef& table : model_.tables) {
      mappers.emplace_back(maps.emplace_back(transform::Input::stored, table, table));
    }
    pg::Memory entity_memory;
    for (uint32 entity = 0; entity < request_.count; ++entity) {
      entity_memory.reset();
      const pg::UseMemory use(entity_memory);
      const pg::PortableValues portable;
      generator.make_entity([&](size_t table, rows::Row row) {
        store.add(table, mappers[table].map(row), {});
        const rows::Key id = ids.size() == entity ? id_of.read(row) : nullptr;
        if (ids.size() == entity && (id == nullptr || !ids.insert(id).second)) {
          throw needs_expression(sqlstate::unique_violation, "Each entity needs an id of its own.",
                                 model_.tables[model_.root], {model_.id->name});
        }
      });
    }
  }

  const unit::Model& model_;
  const Request& request_;
};

}  // namespace

Names generate(unit::Model& model, const Request& request) {
  // Calls take turns, since each continues below the keys of the one before.
  pg::call(LockDatabaseObject, Oid{ExtensionRelationId}, pg::call(get_extension_oid, "lu_population", false), uint16{1},
           ExclusiveLock);
  if (request.is_repeatable && !request.expressions.is_null()) {
    pg::query("SELECT pg_catalog.setseed($1::pg_catalog.float8 OPERATOR(pg_catalog./) 1e19)",
              {Value::of(request.seed)});
  }
  Generation generation(model, request);
  Names ids;
  try {
    pg::subtransaction([&] {
      ids = generation.run();
      return pg::Outcome::keep;
    });
  } catch (const pg::CaughtError& caught) {
    const Error error = caught.to_error();
    if (const auto [table, column] = generation.current; column != nullptr && error.sqlstate.starts_with('2')) {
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
