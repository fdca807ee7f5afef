#include "jobs/arguments.hpp"

namespace lu::jobs {

void Arguments::set(const std::string& name, const pg::Value& value) {
  const pg::PortableValues portable;
  if (std::string given = value.text(); !given.empty()) {
    texts[name] = std::move(given);
  }
}

pg::Value Arguments::get(const std::string& name, Oid type) const {
  const std::string given = text(name);
  const pg::PortableValues portable;
  return given.empty() ? pg::Value::null(type) : pg::Value::parse(type, given);
}

std::string Arguments::text(const std::string& name) const { return texts.contains(name) ? texts.at(name) : ""; }

int64 Arguments::number(const std::string& name, int64 fallback, int64 min, int64 max) const {
  const pg::Value given = get(name, INT8OID);
  return given.is_null() ? fallback : std::clamp(given.integer(), min, max);
}

size_t Arguments::choice(const std::string& name, const std::vector<std::string_view>& choices,
                         std::string_view fallback) const {
  const auto found = std::ranges::find(choices, texts.contains(name) ? texts.at(name) : fallback);
  if (found == choices.end()) {
    throw altered_job(cat("argument ", in_quotes(name)));
  }
  return found - choices.begin();
}

Error altered_job(std::string_view part) {
  return Error(sqlstate::wrong_state, cat("the job's stored ", part, " has been altered"))
      .with_hint("Remove the job with lu.drop_job, and start another.");
}

}  // namespace lu::jobs
