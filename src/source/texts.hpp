// Statements that read a selection's columns as text, for those who look at values without storing them.
//
// NULL is an empty text. An array or a composite comes as JSON, so that there is one nested form to take apart.
#pragma once

#include "source/selection.hpp"

namespace lu::source {

// Whether the text of a source's column is JSON.
bool is_read_as_json(const Column& column);

// These take columns of the target.

Statement select_texts(const Selection& selection, const Columns& columns);

struct Sample {
  Names slices{"true"};  // conditions from Source::slice()
  int64 rows_per_slice = 0;
  int64 rows_per_group = 0;  // unless it is zero, so many rows are kept for each value of the first column
};

Statement select_sample(const Selection& selection, const Columns& columns, const Sample& sample);

}  // namespace lu::source
