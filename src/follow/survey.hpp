// What the source's catalogs say of the publication and the watched tables, and whether that lets us follow.
//
// The feed tells nothing of DDL, so each round looks again. Whatever could change rows behind the feed's back, such as
// a rewrite, a new partition or a spell outside the publication, changes the table's signature.
#pragma once

#include "follow/control.hpp"
#include "follow/followed.hpp"

namespace lu::follow {

// The answers as they came, so that a round need only compare them.
struct Survey {
  std::vector<Names> publication;
  std::vector<Names> members;

  bool operator==(const Survey&) const = default;
};

struct Coverage {
  std::set<Oid> relations;  // under which the feed may name the table's rows
  Identity identity;
  Names columns;  // names and types in turn
  std::string signature;
};

// Refuses a server or a role that cannot give a feed.
void check_source(ControlSession& control);
// As the source spells it, or else as it is to be created.
std::string publication_name(ControlSession& control, const std::string& given);

Survey take_survey(ControlSession& control, const std::string& publication, const std::vector<Watched>& tables);
// By table. Refuses a publication that would let us miss a change, and says how to mend it.
std::vector<Coverage> check_coverage(const Survey& survey, const FeedRequest& request,
                                     const std::vector<Watched>& tables);

}  // namespace lu::follow
