#include "fetch/source.hpp"

#include "fetch/errors.hpp"

extern "C" {
#include "catalog/pg_language_d.h"
#include "catalog/pg_proc.h"
#include "commands/defrem.h"
#include "foreign/foreign.h"
}

namespace lu::fetch {
namespace {

// A wrapper and its functions can be renamed, but not the symbols behind them.
std::string_view c_symbol(Oid function) {
  return pg::call([&]() noexcept -> const char* {
    HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
    if (tuple == nullptr) {
      return "";
    }
    bool is_null = false;
    const bool is_c = reinterpret_cast<Form_pg_proc>(GETSTRUCT(tuple))->prolang == ClanguageId;
    const char* symbol =
        is_c ? TextDatumGetCString(SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_prosrc, &is_null)) : "";
    ReleaseSysCache(tuple);
    return symbol;
  });
}

bool reaches_postgres(const ForeignDataWrapper& wrapper) {
  if (OidIsValid(wrapper.fdwhandler)) {
    return c_symbol(wrapper.fdwhandler) == "postgres_fdw_handler";
  }
  const std::string_view validator = c_symbol(wrapper.fdwvalidator);
  return validator == "dblink_fdw_validator" || validator == "postgres_fdw_validator";
}

// The options that postgres_fdw lets a server or a mapping set. PQconndefaults could wait for an LDAP server.
Names list_libpq_options() {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(PQconninfoParse("", nullptr),
                                                                             PQconninfoFree);
  if (options == nullptr) {
    throw Error(sqlstate::unable_to_connect, "could not get libpq's connection options");
  }
  Names names;
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    const std::string_view name = option->keyword;
    const bool for_debugging = strchr(option->dispchar, 'D') != nullptr;
    if (!for_debugging && name != "client_encoding" && name != "fallback_application_name" &&
        !name.starts_with("oauth_")) {
      names.emplace_back(name);
    }
  }
  return names;
}

void add_libpq_options(Source& source, const List* options) {
  static const Names known = list_libpq_options();
  for (int i = 0; i < list_length(options); ++i) {
    DefElem* const option = list_nth_node(DefElem, options, i);
    const std::string_view name = option->defname;
    if (std::ranges::find(known, name) != known.end()) {
      std::erase_if(source.options, [&](const auto& earlier) { return earlier.first == name; });
      source.options.emplace_back(name, strVal(option->arg));
    }
  }
}

bool waives_password(const UserMapping& mapping) {
  for (int i = 0; i < list_length(mapping.options); ++i) {
    DefElem* const option = list_nth_node(DefElem, mapping.options, i);
    if (std::string_view(option->defname) == "password_required") {
      return !pg::call(defGetBoolean, option);
    }
  }
  return false;
}

std::string role_name(const Source& source) { return pg::call(GetUserNameFromId, source.role, false); }

std::string as_sql(const std::string& name) { return pg::call(quote_identifier, name.c_str()); }

const UserMapping& find_mapping(const Source& source) {
  const bool exists = pg::call([&]() noexcept {
    const Datum server = ObjectIdGetDatum(source.server);
    return SearchSysCacheExists2(USERMAPPINGUSERSERVER, ObjectIdGetDatum(source.role), server) ||
           SearchSysCacheExists2(USERMAPPINGUSERSERVER, ObjectIdGetDatum(InvalidOid), server);
  });
  if (!exists) {
    const std::string role = role_name(source);
    throw Error(sqlstate::undefined_object,
                cat("role ", in_quotes(role), " has no user mapping for server ", in_quotes(source.name)))
        .with_hint(cat("Run CREATE USER MAPPING FOR ", as_sql(role), " SERVER ", as_sql(source.name),
                       " OPTIONS (user '...', password '...')."));
  }
  return *pg::call(GetUserMapping, source.role, source.server);
}

void check_usage(const Source& source) {
  if (!pg::call(pg::compat::may_use_server, source.server, source.role)) {
    throw Error(sqlstate::insufficient_privilege, cat("permission denied for server ", in_quotes(source.name)))
        .with_hint(cat("Its owner can run GRANT USAGE ON FOREIGN SERVER ", as_sql(source.name), " TO ",
                       as_sql(role_name(source)), "."));
  }
}

}  // namespace

std::string_view Source::option(std::string_view keyword) const {
  const auto found = std::ranges::find_if(options, [&](const auto& option) { return option.first == keyword; });
  return found == options.end() ? std::string_view() : found->second;
}

Source find_source(std::string_view server) {
  Source source = local_source();
  source.name = server;
  const ForeignServer* const found = pg::call(GetForeignServerByName, source.name.c_str(), true);
  if (found == nullptr) {
    throw Error(sqlstate::undefined_object, cat("server ", in_quotes(server), " does not exist"))
        .with_hint("A source is a foreign server. Make one with CREATE SERVER, or list them with \\des in psql.");
  }
  source.server = found->serverid;
  check_usage(source);

  const ForeignDataWrapper* const wrapper = pg::call(GetForeignDataWrapper, found->fdwid);
  source.kind = reaches_postgres(*wrapper) ? SourceKind::postgres : SourceKind::foreign;
  if (source.kind == SourceKind::postgres) {
    const UserMapping& mapping = find_mapping(source);
    add_libpq_options(source, found->options);
    add_libpq_options(source, mapping.options);
    source.password_required = !pg::call(superuser_arg, source.role) && !waives_password(mapping);
    if (source.password_required && source.option("password").empty()) {
      throw password_missing(source);
    }
  }
  return source;
}

Source local_source() {
  Source source;
  source.role = GetUserId();
  return source;
}

bool may_end_reads_silently(const Source& source) {
  const Oid handler = pg::call(GetForeignDataWrapper, pg::call(GetForeignServer, source.server)->fdwid)->fdwhandler;
  return OidIsValid(handler) && c_symbol(handler) == "mysql_fdw_handler";
}

}  // namespace lu::fetch
