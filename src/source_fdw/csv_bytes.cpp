#include "source_fdw/csv_bytes.hpp"

namespace lu::source_fdw {

bool CsvBytes::start(FILE* file, bool keeps_empty_lines) {
  file_ = file;
  keeps_empty_lines_ = keeps_empty_lines;
  resetStringInfo(&buffer_);
  certain_end_ = 0;
  read_block();
  const bool has_mark = waiting().starts_with(byte_order_mark);
  buffer_.cursor = has_mark ? byte_order_mark.size() : 0;
  return has_mark;
}

size_t CsvBytes::take(std::span<char> out) {
  while (buffer_.cursor == certain_end_ && !is_at_end_) {
    read_block();
  }
  const size_t size = waiting().copy(out.data(), std::min<size_t>(out.size(), certain_end_ - buffer_.cursor));
  buffer_.cursor += static_cast<int>(size);
  return size;
}

void CsvBytes::read_block() {
  constexpr int block_size = 1 << 16;
  pg::check_for_interrupts();
  if (buffer_.cursor > 0) {
    buffer_.len -= buffer_.cursor;
    memmove(buffer_.data, buffer_.data + buffer_.cursor, buffer_.len);
    buffer_.cursor = certain_end_ = 0;
  }
  pg::call(enlargeStringInfo, &buffer_, block_size);
  const std::string_view block(buffer_.data + buffer_.len, fread(buffer_.data + buffer_.len, 1, block_size, file_));
  if (ferror(file_) != 0) {
    throw Error("58030", cat("could not read from the file: ", pg_strerror(errno)));
  }
  if (const size_t last = block.find_last_not_of(keeps_empty_lines_ ? "" : "\r\n"); last != std::string_view::npos) {
    certain_end_ = buffer_.len + static_cast<int>(last) + 1;
  }
  buffer_.len += static_cast<int>(block.size());
  is_at_end_ = block.size() < block_size;
  if (is_at_end_) {
    // The last line keeps its own end.
    const std::string_view line_ends = waiting().substr(certain_end_);
    certain_end_ += line_ends.starts_with("\r\n") ? 2 : static_cast<int>(!line_ends.empty());
  }
}

}  // namespace lu::source_fdw
