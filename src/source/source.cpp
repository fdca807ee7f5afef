#include "source/source.hpp"

#include "source/ask.hpp"

#include "source/address.hpp"
#include "transform/key_masks.hpp"

namespace lu::source {
namespace {

// Never destroyed, since the server may call us until it has exited.
std::vector<Driver>& drivers() {
  static auto* const all = new std::vector<Driver>;
  return *all;
}

std::shared_ptr<const Source> claimed_source(Server server) {
  server.role = GetUserId();
  while (!drivers().at(server.driver).claims(server)) {
    ++server.driver;
  }
  return make_source(server);
}

}  // namespace

std::string_view Server::option(std::string_view keyword) const {
  const auto found = std::ranges::find_if(options, [&](const auto& option) { return option.first == keyword; });
  return found == options.end() ? std::string_view() : found->second;
}

std::vector<std::vector<Names>> Source::ask(const Access& access, std::span<const Statement> statements) const {
  return statements.empty() ? std::vector<std::vector<Names>>{} : source::ask(*open(access, ""), statements);
}

Selection Source::select(std::shared_ptr<const TableDef> from, const TableDef& target, transform::ColumnChoice choice,
                         std::string context) const {
  if (!can.exact_keys) {
    choice.linked.clear();  // its rows are compared with the keys here
  }
  auto map = std::make_shared<transform::ColumnMap>(transform::Input::fetched, *from, target, choice);
  transform::check_foreign_keys_are_masked(*from, *map);
  if (server.name.empty()) {
    transform::keep_stored_keys(*from, *map);
  }
  return {std::move(from), std::move(map), std::move(context)};
}

std::vector<Statement> Source::select_by_local_keys(const Selection& selection, const rows::KeySet& keys,
                                                    std::span<const uint32> numbers) const {
  transform::KeyMasks masks(*selection.map, selection.link);
  if (masks.empty()) {
    return select_by_keys(selection, keys, numbers);
  }
  const pg::ScratchMemory memory;
  const rows::KeySet raw = masks.apply(transform::Direction::decrypt, keys, numbers);
  return select_by_keys(selection, raw, raw.numbers());
}

void add_driver(Driver driver) { drivers().push_back(driver); }

const std::vector<Driver>& all_drivers() { return drivers(); }

Oid find_usable_server(const std::string& name) {
  const Oid server = pg::call(get_foreign_server_oid, name.c_str(), true);
  if (server == InvalidOid && (name.find("://") != std::string::npos || name.find('=') != std::string::npos)) {
    // It may hold a password.
    throw Error(sqlstate::undefined_object, "a source is given by its name, and not as a connection string")
        .with_hint("Name it first with lu.add_source('prod', 'postgresql://...'), and then give 'prod'.");
  }
  if (server == InvalidOid) {
    throw Error(sqlstate::undefined_object, cat("server ", in_quotes(name), " does not exist"))
        .with_hint("A source is a foreign server. Make one with lu.add_source, or list them with \\des in psql.");
  }
  if (!pg::call(pg::compat::may_use_server, server, GetUserId())) {
    throw Error(sqlstate::insufficient_privilege, cat("permission denied for server ", in_quotes(name)))
        .with_hint(cat("Its owner can run GRANT USAGE ON FOREIGN SERVER ", pg::identifier(name), " TO ",
                       pg::identifier(pg::role_name(GetUserId())), "."));
  }
  return server;
}

const UserMapping& find_mapping(const Server& server) {
  const bool exists = pg::call([&]() noexcept {
    const Datum oid = ObjectIdGetDatum(server.oid);
    return SearchSysCacheExists2(USERMAPPINGUSERSERVER, ObjectIdGetDatum(server.role), oid) ||
           SearchSysCacheExists2(USERMAPPINGUSERSERVER, ObjectIdGetDatum(InvalidOid), oid);
  });
  if (!exists) {
    const std::string role = pg::role_name(server.role);
    throw Error(sqlstate::undefined_object,
                cat("role ", in_quotes(role), " has no user mapping for server ", in_quotes(server.name)))
        .with_hint(cat("Call lu.add_source as that role, or run CREATE USER MAPPING FOR ", pg::identifier(role),
                       " SERVER ", pg::identifier(server.name), " OPTIONS (user '...', password '...')."));
  }
  return *pg::call(GetUserMapping, server.role, server.oid);
}

std::shared_ptr<const Source> find_source(std::string_view name) {
  return claimed_source({.name = std::string(name), .oid = find_usable_server(std::string(name))});
}

std::shared_ptr<const Source> local_source() { return claimed_source({}); }

std::shared_ptr<const Source> make_source(const Server& server) { return drivers().at(server.driver).make(server); }

void forget_tables() {
  for (const Driver& driver : drivers()) {
    if (driver.forget_tables != nullptr) {
      driver.forget_tables();
    }
  }
}

std::string wrapper_symbol(const Server& server) {
  if (server.oid == InvalidOid) {
    return {};
  }
  return pg::call([&]() noexcept -> const char* {
    const ForeignDataWrapper* const wrapper = GetForeignDataWrapper(GetForeignServer(server.oid)->fdwid);
    const Oid function = OidIsValid(wrapper->fdwhandler) ? wrapper->fdwhandler : wrapper->fdwvalidator;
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

}  // namespace lu::source
