// A body may be in any language, so a call is any name before a parenthesis. A wrong guess only brings one routine
// more.
//
// A name without a schema is looked for beside the caller and in public, unless PostgreSQL has such a function itself.
#include "migrate/calls.hpp"

namespace lu::migrate {
namespace {

using RoutineName = std::pair<std::string, std::string>;

bool is_in_name(char letter) {
  return IS_HIGHBIT_SET(letter) || std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

// Takes it off the text. Empty if the text ends otherwise.
std::string take_last_name(std::string_view& text) {
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  size_t start = text.size();
  if (text.size() > 1 && text.ends_with('"')) {
    start = std::min(text.rfind('"', text.size() - 2), text.size());
  } else {
    while (start > 0 && is_in_name(text[start - 1])) {
      --start;
    }
  }
  const std::string_view name = text.substr(start);
  text.remove_suffix(name.size());
  return name.empty() ? "" : spellings(name).back();
}

std::vector<RoutineName> calls_in(std::string_view text) {
  std::vector<RoutineName> calls;
  for (size_t end = text.find('('); end != std::string_view::npos; end = text.find('(', end + 1)) {
    std::string_view before = text.substr(0, end);
    std::string name = take_last_name(before);
    const bool has_schema = before.ends_with('.');
    before.remove_suffix(has_schema ? 1 : 0);
    calls.emplace_back(has_schema ? take_last_name(before) : "", std::move(name));
  }
  return calls;
}

bool is_built_in(const std::string& name) {
  return !pg::query("SELECT FROM pg_proc WHERE proname = $1::name AND pronamespace = 'pg_catalog'::regnamespace",
                    {pg::Value::of(name)})
              .empty();
}

}  // namespace

MissingRoutines::MissingRoutines(const Definitions& source, const Definitions& local) {
  for (const auto& [object, named] : source.objects) {
    if (object.catalog == ProcedureRelationId && !local.names.contains({object.catalog, named.name})) {
      by_name_[calls_in(named.name).at(0)].push_back(object);
    }
  }
}

std::vector<Object> MissingRoutines::called_by(std::string_view definition) const {
  const std::vector<RoutineName> calls = calls_in(definition);  // the first is the routine's own name
  std::vector<Object> called;
  for (size_t i = 1; i < calls.size(); ++i) {
    const RoutineName& call = calls[i];
    const bool has_schema = !call.first.empty();
    for (const std::string& schema : has_schema ? Names{call.first} : Names{calls.front().first, "public"}) {
      const auto found = by_name_.find({schema, call.second});
      if (found != by_name_.end() && (has_schema || !is_built_in(call.second))) {
        called.insert(called.end(), found->second.begin(), found->second.end());
      }
    }
  }
  return called;
}

}  // namespace lu::migrate
