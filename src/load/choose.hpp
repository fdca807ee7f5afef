// Which local objects a load is about.
#pragma once

#include "load/plan.hpp"

namespace lu::load {

Oid find_schema(std::string_view given);

// Sets the request's tables: those of its schema or else `named`, with their inheritance children, less the excluded.
void choose_tables(Request& request, std::vector<Oid> named);

// Those of the request's schema, unless they belong to an extension or to a table that is not filled.
std::vector<Oid> sequences_of(const Plan& plan);

// The schema in which the source is expected to have this table or sequence.
std::string source_schema_of(const Request& request, Oid relation, const std::string& source_schema);

}  // namespace lu::load
