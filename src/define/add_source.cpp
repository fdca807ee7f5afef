// Makes a foreign server and the caller's user mapping from a connection string, or changes them to match it.
//
// The caller's own DDL does the work, so PostgreSQL checks the rights. One rule is ours: a server's connection options
// do not change under the mapping of a role that the caller could not act as, whose password would go to the new
// address.
#include "define/add_source.hpp"

#include "catalog/names.hpp"
#include "pg/utility.hpp"
#include "source/address.hpp"

namespace lu::define {
namespace {

using Place = source::Address::Place;

// What makes one list of options into another.
struct OptionChanges {
  Names names;
  Names clauses;  // may hold a password, so never shown
};

OptionChanges option_changes(const List* present, const source::Address& address, const std::string& wrapper,
                             Place place) {
  std::map<std::string, std::string> wanted;
  std::ranges::copy_if(address.options, std::inserter(wanted, wanted.end()),
                       [&](const auto& option) { return address.place_of(option.first, wrapper) == place; });
  OptionChanges changes;
  const auto change = [&](std::string_view action, const std::string& name, const std::string& value) {
    changes.names.push_back(name);
    changes.clauses.push_back(cat(action, ' ', sql_name(name), ' ', value));
  };
  for (int i = 0; i < list_length(present); ++i) {
    const DefElem* const option = list_nth_node(DefElem, present, i);
    if (const auto kept = wanted.extract(option->defname)) {
      if (kept.mapped() != strVal(option->arg)) {
        change("SET", kept.key(), sql_literal(kept.mapped()));
      }
    } else if (address.place_of(option->defname, wrapper) != Place::none) {
      change("DROP", option->defname, "");
    }
  }
  for (const auto& [name, value] : wanted) {
    change("ADD", name, sql_literal(value));
  }
  return changes;
}

// `ask_for` becomes the hint if the caller lacks a right.
void run_ddl(const std::string& statement, const std::string& ask_for, const Names& option_clauses = {}) {
  try {
    pg::subtransaction([&] {
      pg::run_unseen(option_clauses.empty() ? statement : cat(statement, " OPTIONS (", join(option_clauses), ')'),
                     statement);
      return pg::Outcome::keep;
    });
  } catch (const pg::CaughtError& error) {
    if (error.sqlstate() == sqlstate::insufficient_privilege) {
      throw error.to_error().with_hint(ask_for);
    }
    throw;
  }
}

// Calls for the same name take turns, or the second would fail on the first one's catalog rows.
void lock_name(Oid catalog, const std::string& name) {
  const Oid hash = hash_bytes(reinterpret_cast<const unsigned char*>(name.data()), static_cast<int>(name.size()));
  constexpr uint16 no_real_object = 1;
  pg::call(LockDatabaseObject, catalog, hash, no_real_object, ExclusiveLock);
}

std::vector<pg::Row> read_catalogs(const std::string& sql, const pg::Value& parameter) {
  pg::LocalSettings settings;
  settings.set("search_path", "pg_catalog, pg_temp");
  return pg::query(sql, {parameter}, pg::HeldSnapshot::latest().get());
}

std::string caller_sql() { return pg::identifier(pg::role_name(GetUserId())); }

std::string grant_of_wrapper(const std::string& wrapper) {
  return cat("GRANT USAGE ON FOREIGN DATA WRAPPER ", pg::identifier(wrapper), " TO ", caller_sql());
}

void create_missing_extension(const std::string& extension) {
  const auto is_missing = [&] { return pg::call(get_extension_oid, extension.c_str(), true) == InvalidOid; };
  if (is_missing()) {
    lock_name(ExtensionRelationId, extension);
  }
  if (is_missing()) {
    const std::string create = cat("CREATE EXTENSION ", pg::identifier(extension));
    const bool has_schema = pg::call(fetch_search_path, false) != NIL;
    run_ddl(cat(create, has_schema ? "" : " SCHEMA lu"),
            cat("Ask a superuser to run in this database: ", create, "; ", grant_of_wrapper(extension), ';'));
  }
}

void create_server(const std::string& name, const std::string& extension) {
  create_missing_extension(extension);
  // The wrapper may have been renamed.
  const std::vector<pg::Row> found = read_catalogs(R"(
      SELECT fdwname FROM pg_foreign_data_wrapper w, pg_depend d, pg_extension e
      WHERE (d.classid, d.objid, d.refclassid, d.refobjid, d.deptype) = (w.tableoid, w.oid, e.tableoid, e.oid, 'e')
        AND e.extname = $1)",
                                                   pg::Value::of(extension));
  const std::string wrapper = found.empty() ? extension : found.front().front().text();
  run_ddl(cat("CREATE SERVER ", sql_name(name), " FOREIGN DATA WRAPPER ", sql_name(wrapper)),
          cat("Ask a superuser to run in this database: ", grant_of_wrapper(wrapper), ';'));
}

// A server's owner can read the mapping for PUBLIC anyway.
void check_redirects_nobody(const ForeignServer& server, const OptionChanges& changes) {
  Names others;
  for (const pg::Row& mapping :
       read_catalogs("SELECT umuser FROM pg_user_mappings WHERE srvid = $1 AND umuser <> 0 ORDER BY usename",
                     pg::Value::of(server.serverid))) {
    if (!pg::call(has_privs_of_role, GetUserId(), mapping.front().oid())) {
      others.push_back(in_quotes(pg::role_name(mapping.front().oid())));
    }
  }
  if (!others.empty()) {
    throw Error(sqlstate::insufficient_privilege, cat("cannot change server ", in_quotes(server.servername),
                                                      ", for which other roles have user mappings"))
        .with_detail(
            cat("The logins of ", short_list(others), " would be used with another ", join(changes.names), '.'))
        .with_hint("Choose another name for the source, or ask a superuser to make this call.");
  }
}

void set_server_options(const ForeignServer& server, const OptionChanges& changes) {
  if (changes.names.empty()) {
    return;
  }
  const std::string hint = "Choose another name for the source, or give the options that the server has.";
  if (!pg::call(has_privs_of_role, GetUserId(), server.owner)) {
    throw Error(sqlstate::insufficient_privilege, cat("must be owner of server ", in_quotes(server.servername)))
        .with_detail(cat("The connection string would change its ", join(changes.names), '.'))
        .with_hint(hint);
  }
  check_redirects_nobody(server, changes);
  run_ddl(cat("ALTER SERVER ", sql_name(server.servername)), hint, changes.clauses);
}

void set_mapping(const ForeignServer& server, const source::Address& address, const std::string& wrapper) {
  const std::string mapping = cat("USER MAPPING FOR CURRENT_USER SERVER ", sql_name(server.servername));
  const std::string hint =
      "Only a superuser can make or change a user mapping that has sslcert, sslkey or password_required 'false'.";
  const bool exists = pg::call([&]() noexcept {
    return SearchSysCacheExists2(USERMAPPINGUSERSERVER, ObjectIdGetDatum(GetUserId()),
                                 ObjectIdGetDatum(server.serverid));
  });
  const List* const present = exists ? pg::call(GetUserMapping, GetUserId(), server.serverid)->options : NIL;
  if (!exists) {
    run_ddl(cat("CREATE ", mapping), hint);
  }
  if (const OptionChanges changes = option_changes(present, address, wrapper, Place::mapping); !changes.names.empty()) {
    run_ddl(cat("ALTER ", mapping), hint, changes.clauses);
  }
}

// That of the server which the name means, or else that of a new one.
std::string source_name(std::string_view given) {
  std::string name = trimmed(given);
  if (name.starts_with('"')) {
    name = spellings(name).back();
  }
  // Such a name is not shown, since it may be a connection string.
  if (name.empty() || name.size() >= NAMEDATALEN || name.find("://") != std::string::npos) {
    throw Error(sqlstate::invalid_parameter,
                cat("the name of a source must have 1 to ", NAMEDATALEN - 1, " bytes, and not be a URI"))
        .with_hint("Give the name first, as in lu.add_source('prod', 'postgresql://...').");
  }
  const std::string known = catalog::server_name(given);
  return pg::call(get_foreign_server_oid, known.c_str(), true) == InvalidOid ? name : known;
}

void store_address(const std::string& name, const source::Address& address) {
  lock_name(ForeignServerRelationId, name);
  if (pg::call(get_foreign_server_oid, name.c_str(), true) == InvalidOid) {
    create_server(name, address.extension);
  }
  const ForeignServer& server = *pg::call(GetForeignServer, source::find_usable_server(name));
  const std::string wrapper = source::wrapper_symbol({.name = name, .oid = server.serverid});
  if (!address.suits(wrapper)) {
    throw Error(sqlstate::wrong_object_type, cat("server ", in_quotes(name), " exists already, with the wrapper ",
                                                 in_quotes(pg::call(GetForeignDataWrapper, server.fdwid)->fdwname)))
        .with_hint("Choose another name for the source, or drop that server.");
  }
  set_server_options(server, option_changes(server.options, address, wrapper, Place::server));
  set_mapping(server, address, wrapper);
}

}  // namespace

void add_source(std::string_view given_name, const std::string& uri) {
  const std::unique_ptr<source::Address> address = source::parse_address(uri);
  const std::string name = source_name(given_name);
  store_address(name, *address);
  source::forget_tables();
  address->connect(source::find_source(name)->server);
}

}  // namespace lu::define
