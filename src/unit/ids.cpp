// The forms of an instance's id: a key, text, and SQL.
//
// The text of a composite id is a row literal as PostgreSQL writes it, so it equals that of ROW(a, b)::text.
#include "unit/instances.hpp"

namespace lu::unit {
namespace {

// Parts are read as text first, so that the type's own input function sees each, as it does for an id of one column.
Names id_parts(const Model& model, const std::string& text) {
  const int count = static_cast<int>(model.id_columns().size());
  if (count == 1) {
    return {text};
  }
  const pg::ScratchMemory memory;
  rows::RowBuffer fields(count);
  pg::call([&]() noexcept {
    TupleDesc layout = CreateTemplateTupleDesc(count);
    for (int number = 1; number <= count; ++number) {
      TupleDescInitEntry(layout, static_cast<AttrNumber>(number), "part", TEXTOID, -1, 0);
    }
    HeapTupleData tuple{};
    tuple.t_data = DatumGetHeapTupleHeader(OidInputFunctionCall(F_RECORD_IN, const_cast<char*>(text.c_str()), RECORDOID,
                                                                BlessTupleDesc(layout)->tdtypmod));
    tuple.t_len = HeapTupleHeaderGetDatumLength(tuple.t_data);
    heap_deform_tuple(&tuple, layout, fields.values.data(), fields.nulls.get());
  });
  Names parts;
  for (int part = 0; part < count; ++part) {
    if (fields.nulls[part]) {
      throw Error(sqlstate::null_not_allowed, cat("a part of ", id_masks(model).empty() ? cat("id ", text) : "an id",
                                                  " is NULL for unit ", in_quotes(model.unit.name)))
          .with_hint(cat("Give a value for each of ", model.id_label(), R"(, and write an empty string as "".)"));
    }
    parts.push_back(pg::Value(TEXTOID, fields.values[part]).text());
  }
  return parts;
}

Names translated_ids(const Model& model, transform::Direction direction, Names texts) {
  if (transform::KeyMasks masks = id_masks(model); !masks.empty()) {
    std::vector<uint32> numbers;
    const Names results = id_texts(masks.apply(direction, id_set(model, texts, &numbers)));
    std::ranges::transform(numbers, texts.begin(), [&](uint32 number) { return results.at(number); });
  }
  return texts;
}

}  // namespace

transform::KeyMasks id_masks(const Model& model) { return {model.tables[model.root], model.id_columns()}; }

Names masked_ids(const Model& model, Names raw) {
  return translated_ids(model, transform::Direction::encrypt, std::move(raw));
}

Names raw_ids(const Model& model, Names masked) {
  return translated_ids(model, transform::Direction::decrypt, std::move(masked));
}

std::vector<Datum> parse_id(const Model& model, const std::string& text) {
  std::vector<Datum> id;
  for (const std::string& part : id_parts(model, text)) {
    const Oid type = model.id_columns()[id.size()]->base_type;
    id.push_back(pg::Value::parse(type, type == UUIDOID ? trimmed(part) : part).datum());
  }
  return id;
}

Names id_texts(const rows::KeySet& ids) {
  pg::LocalSettings settings;
  settings.set("timezone", "UTC");
  const pg::PortableValues portable;
  Names texts;
  for (uint32 id = 0; id < ids.size(); ++id) {
    pg::check_for_interrupts();
    texts.push_back(ids.text(id));
  }
  return texts;
}

Names sorted_ids(const rows::KeySet& ids, int64 limit) {
  std::vector<uint32> order = ids.numbers();
  std::ranges::stable_sort(order, [&](uint32 a, uint32 b) { return ids.less(a, b); });
  order.resize(std::min<int64>(ids.size(), limit));
  Names items;
  for (const uint32 id : order) {
    pg::check_for_interrupts();
    items.push_back(ids.text(id));
  }
  return items;
}

rows::KeySet id_set(const Model& model, std::span<const std::string> texts, std::vector<uint32>* numbers) {
  const pg::PortableValues portable;
  rows::KeySet ids(model.id_columns());
  for (const std::string& text : texts) {
    const uint32 number = ids.insert(parse_id(model, text).data()).first;
    if (numbers != nullptr) {
      numbers->push_back(number);
    }
  }
  return ids;
}

std::string select_ids_sql(const Model& model) {
  size_t number = 0;
  return cat("SELECT ",
             join(model.id_columns(), ", ", [&](const Column*) { return cat("pg_catalog.unnest($", ++number, ")"); }));
}

pg::Row id_arrays(const rows::KeySet& ids) {
  pg::Row arrays;
  for (size_t part = 0; part < ids.types().size(); ++part) {
    arrays.push_back(ids.array_of(part));
  }
  return arrays;
}

// The parser nests a list of rows as deep as it is long, but keeps a chain of ORs flat.
std::string has_id_sql(const Model& model, std::span<const std::string> ids) {
  const Names texts = raw_ids(model, {ids.begin(), ids.end()});
  const std::string columns = join(model.unit.id_columns, ", ", [](const std::string& name) { return sql_name(name); });
  if (model.id_columns().size() == 1) {
    return cat(columns, " IN (", join(texts, ", ", sql_literal), ")");
  }
  const auto is_id = [&](const std::string& text) {
    return cat("(", columns, ") = (", join(id_parts(model, text), ", ", sql_literal), ")");
  };
  return cat("(", join(texts, " OR ", is_id), ")");
}

}  // namespace lu::unit
