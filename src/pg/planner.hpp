// The server's headers for adding a kind of scan to its planner, which few files need.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "foreign/fdwapi.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/restrictinfo.h"
}
