#include "pg/session.hpp"

#include "pg/compat.hpp"

namespace lu::pg {
namespace {

// The last transaction that had written something when a catalog changed. The change may have been another session's.
FullTransactionId changed_in;
bool changes_are_unread = false;
bool rows_are_unread = false;

bool has_written() { return GetTopTransactionIdIfAny() != InvalidTransactionId; }

bool has_temporary_schema() {
  Oid tables = InvalidOid;
  Oid values = InvalidOid;
  GetTempNamespaceState(&tables, &values);
  return tables != InvalidOid;
}

void note_change(Datum /*argument*/, int /*cache*/, uint32 /*hash*/) { changed_in = GetTopFullTransactionIdIfAny(); }

}  // namespace

void watch_catalog_changes() {
  note_change(0, 0, 0);  // what this transaction did before now is unknown
  for (const auto cache : {RELOID, ATTNUM, RULERELNAME, FOREIGNTABLEREL, FOREIGNSERVEROID, USERMAPPINGOID, PROCOID,
                           TYPEOID, ENUMOID, NAMESPACEOID, AUTHOID, AUTHMEMROLEMEM}) {
    call(CacheRegisterSyscacheCallback, cache, note_change, Datum{0});
  }
}

bool may_hold_catalog_changes() {
  return !changes_are_unread && FullTransactionIdIsValid(changed_in) &&
         FullTransactionIdEquals(changed_in, GetTopFullTransactionIdIfAny());
}

UnreadCatalogChanges::UnreadCatalogChanges() : LocalFlag(changes_are_unread, !may_hold_catalog_changes()) {}

bool may_have_private_rows() {
  return (has_written() && !rows_are_unread) || IsolationUsesXactSnapshot() || has_temporary_schema();
}

UnreadRows::UnreadRows() : LocalFlag(rows_are_unread, !has_written()) {}

Settings result_settings() {
  std::vector<const char*> names = {"array_nulls",
                                    "backslash_quote",
                                    "bytea_output",
                                    "datestyle",
                                    "default_text_search_config",
                                    "extra_float_digits",
                                    "intervalstyle",
                                    "lc_monetary",
                                    "lc_numeric",
                                    "lc_time",
                                    "search_path",
                                    "standard_conforming_strings",
                                    "timezone",
                                    "timezone_abbreviations",
                                    "transform_null_equals",
                                    "work_mem",
                                    "xmlbinary",
                                    "xmloption"};
  // An application's own settings, as in current_setting('app.tenant').
  for (const config_generic* const setting : call([]() noexcept { return compat::all_settings(); })) {
    if ((setting->flags & GUC_CUSTOM_PLACEHOLDER) != 0) {
      names.push_back(setting->name);
    }
  }
  Settings settings;
  for (const char* const name : names) {
    if (const char* const value = call(GetConfigOption, name, false, false)) {
      settings.emplace_back(name, value);
    }
  }
  return settings;
}

}  // namespace lu::pg
