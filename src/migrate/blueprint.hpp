// A MySQL source's definitions: those of the tables that lu.clone would make for it now.
#pragma once

#include "migrate/steps.hpp"
#include "plan/blueprint.hpp"

namespace lu::migrate {

// Sets the source's side of `diff`, and pairs the tables.
plan::Blueprint pair_with_blueprint(Diff& diff, Request request);
// What add_new_objects() does with pg_dump's archive.
void add_new_objects(Diff& diff, const plan::Blueprint& blueprint);

}  // namespace lu::migrate
