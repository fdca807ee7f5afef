// The seam between a clone and where its definitions come from: pg_dump's archive, or a blueprint of MySQL's tables.
#pragma once

#include "clone/choice.hpp"

namespace lu::clone {

// One try of a clone. Making it refuses whatever can be refused before anything is created.
class Cloning : NonCopyable {
 public:
  virtual ~Cloning() = default;

  // Creates the objects around a load.
  virtual std::vector<load::TableReport> run() = 0;
};

std::unique_ptr<Cloning> cloning_from_dump(const Request& request, const source::Source& source);
std::unique_ptr<Cloning> cloning_from_blueprint(const Request& request, const source::Source& source);

// The one notice, unless there is no sentence.
void report_left_out(const Request& request, const Choice& choice, const Names& sentences);

}  // namespace lu::clone
