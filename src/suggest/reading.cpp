#include "suggest/reading.hpp"

#include "catalog/tables.hpp"
#include "plan/load_plan.hpp"
#include "source/texts.hpp"

namespace lu::suggest {
namespace {

// A transaction keeps a lock on each table and index that it has read, and a server has room for only so many.
constexpr size_t relations_per_snapshot = 250;

// All the samples of a call share these, within the bounds for one table.
struct Budget {
  int64 total;
  int64 min;
  int64 max;

  [[nodiscard]] int64 share(size_t tables) const { return std::clamp(total / static_cast<int64>(tables), min, max); }
};
constexpr Budget sampled_rows{160'000, 200, 5'000};
constexpr Budget sampled_blocks{16'000, 16, 512};
constexpr Budget sampled_places{3'200, 4, 10};
constexpr Budget listed_slices{100'000, 100, 10'000};
constexpr int64 min_sampled_rows = 40;
constexpr int64 rows_scanned_for_groups = 10;  // for each that is sampled
constexpr double guessed_rows_per_block = 100;

class Dispatcher : public source::RowSink {
 public:
  explicit Dispatcher(std::span<const FeedRead* const> reads) : reads_(reads) {}

  void receive(size_t statement, rows::Fields row) override {
    pg::check_for_interrupts();
    const pg::UseMemory use(memory_);
    reads_[statement]->receive(row);
    memory_.reset();
  }

 private:
  std::span<const FeedRead* const> reads_;
  pg::Memory memory_;
};

source::Access access_for(const Feed& feed) {
  source::Access access;
  access.qualifies_names = true;
  access.allow_row_security = true;  // the rows that the role cannot see cannot come here either
  access.lifts_timeouts = true;
  if (!feed.search_path.empty()) {
    access.search_path = feed.search_path;
  }
  return access;
}

// The subtransaction gives back the locks that a read of this database takes.
void read_together(const source::Source& source, std::span<const FeedRead* const> reads) {
  if (reads.empty()) {
    return;
  }
  std::vector<const source::Statement*> statements;
  std::ranges::transform(reads, std::back_inserter(statements), [](const FeedRead* read) { return &read->statement; });
  const source::Access access = access_for(*reads.front()->feed);
  Dispatcher dispatcher(reads);
  pg::subtransaction([&] {
    source.open(access, "")->read(statements, dispatcher);
    return pg::Outcome::roll_back;
  });
}

// Its role may still have a grant on some columns, which only a try can show.
bool may_be_refused(const TableDef& from) { return from.oid != InvalidOid && !from.may_select; }

bool try_to_read(const source::Source& source, const FeedRead* read) {
  try {
    read_together(source, {&read, 1});
  } catch (const Error& error) {
    if (error.sqlstate != sqlstate::insufficient_privilege) {
      throw;
    }
    return false;
  }
  return true;
}

Names labels_of(const std::set<Oid>& tables) {
  Names labels;
  std::ranges::transform(tables, std::back_inserter(labels), catalog::table_label);
  return labels;
}

struct SamplePlan {
  source::Selection selection;
  std::vector<Relative> members{};
  int64 rows = 0;    // to look at
  int64 slices = 1;  // into which the table is cut, so that each is about as large as one place of the sample
  source::Sample sample{};
};

SamplePlan plan_sample(const source::Source& source, const TextRead& read, size_t tables) {
  SamplePlan plan{select_columns(source, *read.feed, read.columns)};
  const TableDef& from = *read.feed->from;
  int64 rows = 0;
  int64 blocks = 1;
  for (const Relative& member : from.family) {
    if (plan.selection.reads_children() || member.oid == from.oid) {
      plan.members.push_back(member);
      rows += plan::estimate_rows({static_cast<double>(member.analyzed_rows), member.analyzed_blocks, member.blocks},
                                  guessed_rows_per_block);
      blocks += member.blocks + member.toast_blocks;
    }
  }
  plan.rows = sampled_rows.share(tables);
  if (read.is_grouped) {
    plan.sample.rows_per_group = plan.rows / 4;
    plan.rows *= rows_scanned_for_groups;
  } else if (blocks > sampled_blocks.share(tables)) {  // fewer of wide rows
    plan.rows = std::clamp(rows * sampled_blocks.share(tables) / blocks, min_sampled_rows, plan.rows);
  }
  if (rows > plan.rows && from.may_select &&
      std::ranges::count(plan.members, RELKIND_FOREIGN_TABLE, &Relative::kind) == 0) {
    plan.slices = std::min(rows * sampled_places.share(tables) / plan.rows, listed_slices.share(tables));
  }
  return plan;
}

// From the first to the last, since a column that was added lately has values only in the newest rows.
Names spread_out(const Names& slices, size_t count) {
  if (slices.size() <= count) {
    return slices;
  }
  Names chosen;
  chosen.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    chosen.push_back(slices[i * (slices.size() - 1) / (count - 1)]);
  }
  return chosen;
}

}  // namespace

std::set<Oid> read_feeds(const source::Source& source, std::span<const FeedRead> reads) {
  std::set<Oid> refused;
  std::vector<const FeedRead*> batch;
  size_t relations = 0;
  for (const FeedRead& read : reads) {
    if (may_be_refused(*read.feed->from)) {
      if (!try_to_read(source, &read)) {
        refused.insert(read.feed->table->oid);
      }
      continue;
    }
    if (relations >= relations_per_snapshot ||
        (!batch.empty() && batch.front()->feed->search_path != read.feed->search_path)) {
      read_together(source, std::exchange(batch, {}));
      relations = 0;
    }
    batch.push_back(&read);
    relations += std::max<size_t>(read.feed->from->family.size(), 1);
  }
  read_together(source, batch);
  return refused;
}

source::Selection select_columns(const source::Source& source, const Feed& feed, const Columns& columns) {
  return source.select(feed.from, *feed.table, {.only = columns}, cat("reading table ", feed.table->label));
}

void read_whole(const source::Source& source, std::span<const TextRead> reads) {
  std::vector<FeedRead> statements;
  statements.reserve(reads.size());
  for (const TextRead& read : reads) {
    statements.push_back(
        {read.feed, select_texts(select_columns(source, *read.feed, read.columns), read.columns), read.receive});
  }
  if (const std::set<Oid> refused = read_feeds(source, statements); !refused.empty()) {
    throw Error(sqlstate::insufficient_privilege, cat("permission denied for table ", short_list(labels_of(refused)),
                                                      " on server ", in_quotes(source.server.name)))
        .with_hint("Grant SELECT on the masked columns to the role of the user mapping.");
  }
}

void read_samples(const source::Source& source, std::span<const TextRead> reads) {
  std::deque<SamplePlan> plans;
  std::vector<source::Slicing> large;
  for (const TextRead& read : reads) {
    const SamplePlan& plan = plans.emplace_back(plan_sample(source, read, reads.size()));
    if (plan.slices > 1) {
      large.push_back({&plan.selection, &plan.members, static_cast<int>(plan.slices)});
    }
  }
  const std::vector<Names> slices = source.slice(large, access_for({}));
  auto next_slices = slices.begin();
  std::vector<FeedRead> statements;
  for (size_t i = 0; i < reads.size(); ++i) {
    SamplePlan& plan = plans[i];
    if (plan.slices > 1) {
      plan.sample.slices = spread_out(*next_slices++, sampled_places.share(reads.size()));
    }
    // With room for a slice that has more rows than was estimated, so that its end is seen too.
    plan.sample.rows_per_slice = 2 * plan.rows / std::ssize(plan.sample.slices);
    statements.push_back(
        {reads[i].feed, select_sample(plan.selection, reads[i].columns, plan.sample), reads[i].receive});
  }
  if (const std::set<Oid> refused = read_feeds(source, statements); !refused.empty()) {
    pg::report(
        WARNING,
        Error(sqlstate::warning, cat("only names and types were used for table ", short_list(labels_of(refused))))
            .with_detail(cat("The role on server ", in_quotes(source.server.name), " may not read the values.")));
  }
}

std::vector<plan::JsonSelector> masked_paths(const transform::ColumnMasks& masks, bool takes_containers) {
  std::vector<plan::JsonSelector> paths;
  paths.reserve(masks.size());
  for (const transform::Mask& mask : masks) {
    paths.push_back({transform::parse_mask_path(mask.path.empty() ? "$" : mask.path), takes_containers});
  }
  return paths;
}

std::string without_paths(std::string_view document, std::span<const plan::JsonSelector> paths) {
  return paths.empty() || document.empty() ? std::string(document)
                                           : plan::rewrite_json(document, paths, transform::encoded_character,
                                                                [](size_t, plan::JsonPart, const std::string&) {
                                                                  return std::optional<std::string>("null");
                                                                });
}

void for_each_scalar(std::string_view text, bool is_json, const std::function<void(std::string_view)>& visit) {
  if (text.empty()) {
    return;
  }
  if (!is_json) {
    return visit(text);
  }
  plan::walk_json(text, transform::encoded_character,
                  [&](auto /*place*/, plan::JsonPart part, const std::string& scalar) {
                    if (part == plan::JsonPart::string || part == plan::JsonPart::number) {
                      visit(scalar);
                    }
                  });
}

}  // namespace lu::suggest
