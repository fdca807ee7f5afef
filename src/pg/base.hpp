// What every file above this folder may use without naming it: the error boundary, values, scopes and SPI.
#pragma once

#include "pg/boundary.hpp"
#include "pg/compat.hpp"
#include "pg/retry.hpp"
#include "pg/scopes.hpp"
#include "pg/spi.hpp"
#include "pg/values.hpp"
