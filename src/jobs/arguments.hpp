// The arguments of a job, which are stored by name, as text. A name that a stored job lacks takes its default, so a new
// argument cannot change how an older job is read. Give a new argument the default that older jobs behaved by.
#pragma once

#include "pg/base.hpp"

namespace lu::jobs {

struct Arguments {
  // NULL and the empty string stand for "not given", and are left out.
  void set(const std::string& name, const pg::Value& value);

  // NULL if it was not given. The job's owner can edit the text, so reading it may fail.
  [[nodiscard]] pg::Value get(const std::string& name, Oid type) const;
  [[nodiscard]] std::string text(const std::string& name) const;
  [[nodiscard]] bool flag(const std::string& name) const { return get(name, BOOLOID).boolean(); }
  [[nodiscard]] int64 number(const std::string& name, int64 fallback, int64 min, int64 max) const;
  // A position in `choices`. Without a fallback, the argument is required.
  [[nodiscard]] size_t choice(const std::string& name, const std::vector<std::string_view>& choices,
                              std::string_view fallback = {}) const;

  std::map<std::string, std::string> texts;
};

// For a stored job that its owner has made unusable.
Error altered_job(std::string_view part);

}  // namespace lu::jobs
