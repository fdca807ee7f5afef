// What the SQL functions share. Each decodes its arguments, calls one operation, and encodes the result.
//
// An argument is found by its position in the declaration in src/sql. Where it is optional, NULL means "not given".
#pragma once

#include "define/edit.hpp"
#include "load/load.hpp"
#include "sync/sync.hpp"

// Begins the definition of the SQL-callable function lu_NAME, whose body may use `fcinfo` and may throw.
#define SQL_FUNCTION(name)                    \
  static Datum name(FunctionCallInfo fcinfo); \
  LU_FUNCTION(name)                           \
  Datum name([[maybe_unused]] FunctionCallInfo fcinfo)

namespace lu::api {

using pg::Value;

// In arguments.cpp.

// Refuses a standby and a read-only transaction.
void check_may_write(const char* function);

// NULL if the function lacks it, as it may until the extension is updated.
Value argument_if_any(FunctionCallInfo fcinfo, int number);
std::string unit_argument(FunctionCallInfo fcinfo);
std::string required_text(FunctionCallInfo fcinfo, int number, std::string_view name);
bool required_boolean(FunctionCallInfo fcinfo, int number, std::string_view name);
std::optional<std::string> optional_text(FunctionCallInfo fcinfo, int number);
std::optional<bool> optional_boolean(FunctionCallInfo fcinfo, int number);

template <typename Integer>
Integer integer_argument(FunctionCallInfo fcinfo, int number, std::string_view name, Integer min, Integer max) {
  const int64 given = pg::required_argument(fcinfo, number, name).integer();
  if (given < min || given > max) {
    throw Error(sqlstate::invalid_parameter, cat("invalid value ", given, " for ", name))
        .with_hint(std::cmp_equal(max, INT64_MAX) ? cat("Give ", min, " or more.")
                                                  : cat("Give ", min, " to ", max, "."));
  }
  return static_cast<Integer>(given);
}

// In microseconds, with 30 days to a month.
std::optional<std::int64_t> optional_duration(FunctionCallInfo fcinfo, int number, std::string_view name, int max_days);

// The elements of an array, or else the one value. With `may_be_text`, the text of an array counts as that array.
std::vector<Value> listed_values(const Value& given, bool may_be_text);
// One or several names of a source's objects.
Names names_argument(FunctionCallInfo fcinfo, int number, std::string_view argument);

// A table from its name, its regclass or its OID. `role` says in an error what it is for.
Oid table_from(const Value& value, std::string_view role);
Oid table_argument(FunctionCallInfo fcinfo, int number, std::string_view role);
// The elements of a lu.name_list are text, in which a number is an OID, as it is for regclass.
Oid listed_table(const Value& name, std::string_view role);

// Whether there is a table of this name, which is then no pattern.
bool names_table(const std::string& given);

// sync_method, max_age and decision, which follow one another.
define::FreshnessChange freshness_arguments(FunctionCallInfo fcinfo, int first);

// on_missing and adopt, which follow one another.
sync::SyncOptions sync_arguments(FunctionCallInfo fcinfo, int first);

inline Value table_or_null(Oid table) { return table == InvalidOid ? Value::null(OIDOID) : Value::of(table); }
inline Value count_or_null(std::optional<int64> count) { return count ? Value::of(*count) : Value::null(INT8OID); }

// Makes a row for each item the result of a set-returning function.
template <typename Item, typename Encode>
Datum return_each(FunctionCallInfo fcinfo, const std::vector<Item>& items, Encode encode) {
  std::vector<pg::Row> rows(items.size());
  std::ranges::transform(items, rows.begin(), encode);
  return pg::return_rows(fcinfo, rows);
}

// In instance_arguments.cpp.

enum class Purpose : std::uint8_t { read, write, sync };

// The unit named by the first argument, with its tables locked, and with the call acting as its owner.
class OpenUnit {
 public:
  OpenUnit(FunctionCallInfo fcinfo, Purpose purpose, const char* function,
           unit::Extent extent = unit::Extent::instances);
  // For a function that names it elsewhere.
  explicit OpenUnit(std::shared_ptr<unit::Model> model);

  [[nodiscard]] unit::Model& model() const { return *model_; }

 private:
  pg::Memory memory_;
  pg::UseMemory use_{memory_};
  std::shared_ptr<unit::Model> model_;
  pg::RunAs owner_;
};

// One id or an array of them, of any type that converts to the id's. A repeated id counts once.
rows::KeySet ids_as_given(FunctionCallInfo fcinfo, int number, std::string_view name, const unit::Model& model);
// The same as this database holds them, which is masked if their columns are.
rows::KeySet ids_argument(FunctionCallInfo fcinfo, int number, std::string_view name, const unit::Model& model);

// In load_arguments.cpp.

// Where a function has the arguments that choose whole tables. It lacks those that are negative.
struct SelectionArguments {
  int schema = -1;
  int tables = -1;
  int exclude = -1;
  int source_schema = -1;
  int schemas = -1;
  int filters = -1;
  int snapshot = -1;
};

// What it means to give none of schema, schemas and tables.
enum class Unselected : bool { is_error, is_every_table };

void read_selection(FunctionCallInfo fcinfo, const SelectionArguments& at, Unselected unselected,
                    load::Request& request);
// The parts of that which look no table up.
void check_one_selection(const Value& schema, const Value& schemas, const Value& tables, Unselected unselected);
std::vector<std::pair<Value, std::string>> filters_argument(const Value& filters);  // names, each with its condition
Error several_schemas_for_source_schema();
// Empty if it is not given.
std::string snapshot_argument(FunctionCallInfo fcinfo, int number);
int default_workers();
// Sets the slices to suit them.
void read_workers(FunctionCallInfo fcinfo, int number, load::Request& request);
// workers, slices, min_slice_rows, chunk_rows and exact_counts, which follow one another.
void read_tuning(FunctionCallInfo fcinfo, int workers, load::Request& request);

// In compare.cpp.

// Refuses a source that none of the unit's populations reads.
void check_unit_reads(const Unit& unit, const std::string& source);

// In load.cpp.

// The functions about a load have the arguments of lu.load, with their own ones between exact_counts and schemas.
inline constexpr int first_own_load_argument = 11;
load::Request load_arguments(FunctionCallInfo fcinfo, int own_arguments);
Datum return_load_result(FunctionCallInfo fcinfo, const std::vector<load::TableReport>& tables);

}  // namespace lu::api
