#pragma once

#include "pg/base.hpp"

namespace lu::load {

// Makes the stored instances of every unit that fills one of these tables, given in OID order, due for a sync.
void make_instances_due(const std::vector<Oid>& tables);

}  // namespace lu::load
