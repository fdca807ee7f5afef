// Reads a statement's rows with binary COPY.
#pragma once

#include "source_pg/pipeline.hpp"

namespace lu::source_pg {

// It returns only when the source has confirmed the number of rows.
void copy_rows(Pipeline& pipeline, const Statement& statement, source::RowSink& sink);

}  // namespace lu::source_pg
