#include "follow/followed.hpp"

namespace lu::follow {

std::unique_ptr<Followed> follow_unit(const jobs::JobSpec& /*spec*/) { throw jobs::altered_job("unit"); }

}  // namespace lu::follow
