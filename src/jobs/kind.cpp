#include "jobs/kind.hpp"

namespace lu::jobs {
namespace {

std::map<std::string_view, KindMaker>& kinds() {
  static std::map<std::string_view, KindMaker> makers;
  return makers;
}

}  // namespace

void add_kind(std::string_view name, KindMaker make) {
  Assert(!kinds().contains(name));
  kinds()[name] = make;
}

std::unique_ptr<Kind> make_kind(const Job& job, const JobSpec& spec) {
  if (!kinds().contains(spec.kind)) {
    throw altered_job("kind");
  }
  return kinds().at(spec.kind)(job, spec);
}

}  // namespace lu::jobs
