// Where each population reads, and the checks that a definition and a sync share.
#pragma once

#include "source/source.hpp"

namespace lu::unit {

// The server's name, or nothing for a local population.
std::string source_name(const Unit& unit, const Population& population);
std::shared_ptr<const source::Source> find_source(const std::string& name);
source::Origin origin_of(const Unit& unit, const Population& population, const TableDef& target);

// `population "orders" of unit "customer"`
std::string population_label(const Unit& unit, const Population& population);

// The target's columns that the parent keys, or the instance ids, restrict.
Names link_columns(const Unit& unit, const Population& population);

// Refuses a source table that is missing, and a table or query that lacks a link column or has a target's column twice.
void check_shape(const Unit& unit, const Population& population, const TableDef& target, const TableDef& shape);

}  // namespace lu::unit
