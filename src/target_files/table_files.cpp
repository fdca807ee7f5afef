#include "target_files/table_files.hpp"

#include "target_files/file_access.hpp"

namespace lu::target_files {
namespace {

// Compressing pieces of this size loses under 1% against one stream.
constexpr size_t min_piece_bytes = size_t{1} << 20U;

// So that names sort as their numbers do.
std::string padded(size_t number, size_t digits) {
  const std::string text = cat(number);
  return cat(std::string(digits - std::min(digits, text.size()), '0'), text);
}

}  // namespace

void TableFiles::add(const rows::MappedRow& row) {
  if (!is_open_) {
    begin_file();
  }
  batch_.add(row);
  if (++files_.back().rows == series_.format.file_rows) {
    end_file();
  } else if (batch_.is_full()) {
    copy_batch();
  }
}

void TableFiles::begin_file() {
  Assert(!is_open_);
  const int level = series_.format.gzip_level;
  files_.push_back({cat(series_.stem, ".", padded(series_.slice + 1, 4), "_", padded(files_.size() + 1, 6),
                        level == 0 ? ".csv" : ".csv.gz")});
  create_file(path());
  gzip_ = level == 0 ? std::nullopt : std::optional(Gzip(level));
  is_open_ = true;
  has_header_ = false;
}

// A piece is written only once more text has come, since the last one ends differently.
void TableFiles::copy_batch() {
  batch_.copy(!std::exchange(has_header_, true), path() + ".batch", [&](std::string_view text) {
    if (text_.size() >= min_piece_bytes) {
      write_text(false);
    }
    text_ += text;
  });
}

void TableFiles::write_text(bool is_last) {
  if (gzip_) {
    append_to_file(path(), gzip_->compress(text_, is_last));
  } else {
    append_to_file(path(), text_);
  }
  text_.clear();
}

void TableFiles::end_file() {
  copy_batch();
  write_text(true);
  Seal seal = seal_file(path());
  files_.back().bytes = seal.bytes;
  files_.back().sha256 = std::move(seal.sha256);
  is_open_ = false;
}

std::vector<WrittenFile> TableFiles::finish() {
  if (is_open_) {
    end_file();
  }
  return std::move(files_);
}

}  // namespace lu::target_files
