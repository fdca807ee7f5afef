// Which routines a routine's body calls. The catalogs do not record that, so it goes by the names in the text.
#pragma once

#include "migrate/definitions.hpp"

namespace lu::migrate {

// The source's routines that this database lacks.
class MissingRoutines {
 public:
  MissingRoutines(const Definitions& source, const Definitions& local);

  // `definition` is a routine's CREATE statement.
  [[nodiscard]] std::vector<Object> called_by(std::string_view definition) const;

 private:
  std::map<std::pair<std::string, std::string>, std::vector<Object>> by_name_;  // a raw schema and name
};

}  // namespace lu::migrate
