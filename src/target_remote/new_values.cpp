#include "target_remote/new_values.hpp"

#include <charconv>

#include "plan/variants.hpp"
#include "target_remote/statements.hpp"

namespace lu::target_remote {
namespace {

// The key of the advisory lock by which tasks take turns: "lu_newid" in ASCII.
constexpr int64 turn_lock = 0x6C755F6E65776964;
constexpr std::string_view sequence_used_up = "2200H";

// An index depends on the columns of its predicate too, so those of an expression are taken from its tree.
constexpr const char* unique_columns_sql = R"(
    SELECT w.number, indexrelid, coalesce(input.attname, a.attname), is_computed OR input.attname IS NOT NULL
    FROM unnest($1::int[], $2::oid[]) w(number, oid)
    JOIN pg_index ON indrelid = w.oid AND indisunique
    CROSS JOIN LATERAL (
      SELECT indkey[n]::int, false, n FROM generate_series(0, indnkeyatts - 1) n
      UNION ALL
      SELECT m[1]::int, true, indnkeyatts FROM regexp_matches(indexprs::text, ':varattno ([0-9]+)', 'g') m
    ) part(attnum, is_computed, place)
    JOIN pg_attribute a ON a.attrelid = w.oid AND a.attnum = part.attnum
    LEFT JOIN LATERAL (
      SELECT attname FROM pg_attrdef, regexp_matches(adbin::text, ':varattno ([0-9]+)', 'g') m, pg_attribute
      WHERE a.attgenerated <> '' AND adrelid = w.oid AND adnum = a.attnum AND attrelid = w.oid AND attnum = m[1]::int
    ) input ON true
    ORDER BY 1, 2, place)";

constexpr const char* sequence_states_sql = R"(
    SELECT seqrelid::regclass, has_sequence_privilege(seqrelid, 'USAGE, UPDATE'),
           coalesce(CASE WHEN has_sequence_privilege(seqrelid, 'SELECT, USAGE') THEN pg_sequence_last_value(seqrelid) END,
                    seqstart::numeric - seqincrement)
    FROM unnest($1::oid[]) WITH ORDINALITY w(oid, number) LEFT JOIN pg_sequence ON seqrelid = w.oid ORDER BY number)";

std::optional<int64> whole_number(std::string_view text) {
  int64 number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

NewValues::Kind kind_by_type(const Column& here, const Column& there) {
  using Kind = NewValues::Kind;
  const Oid type = there.base_type;
  if (there.generated) {
    return Kind::none;
  }
  if (rows::is_exact_number(type)) {
    return Kind::number;
  }
  if (type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID) {
    return Kind::time;
  }
  if (type == UUIDOID) {
    return Kind::uuid;
  }
  return pg::call(TypeCategory, here.base_type) == TYPCATEGORY_STRING ? Kind::variant : Kind::none;
}

// A variant differs from the others under any collation that only ignores case and padding.
std::string folded(std::string_view text) {
  std::string result(text.substr(0, text.find_last_not_of(' ') + 1));
  std::ranges::transform(result, result.begin(), [](char byte) { return static_cast<char>(pg_ascii_tolower(byte)); });
  return result;
}

// Of the whole numbers that the column holds there.
int64 largest_number(const Column& column, Oid type) {
  if (type == NUMERICOID && column.shape && column.shape->typmod >= VARHDRSZ) {
    const auto typmod = static_cast<uint32>(column.shape->typmod - VARHDRSZ);
    const int digits = static_cast<int>(typmod >> 16U) -
                       (static_cast<int>((typmod & 0x7FFU) ^ 0x400U) - 0x400);  // the scale has 11 bits, with a sign
    int64 limit = 1;
    for (int i = 0; i < std::min(digits, 18); ++i) {
      limit *= 10;
    }
    return digits > 18 ? PG_INT64_MAX : limit - 1;
  }
  return type == INT2OID ? PG_INT16_MAX : type == INT4OID ? PG_INT32_MAX : PG_INT64_MAX;
}

void grant(const NewValues::Wish& wish, const std::string& text) { *wish.value = {text, text}; }

}  // namespace

NewValues::NewValues(Database& database) : database_(database), keys_(database.tables.size()) {
  Names numbers;
  Names relations;
  for (size_t table = 0; table < database.tables.size(); ++table) {
    std::vector<Source>& sources = sources_.emplace_back(database.tables[table].width);
    for (const Column& column : database.tables[table].columns) {
      Source& source = sources[column.position];
      source.table = table;
      source.column = &column;
      if (database.has_columns(table, {column.name})) {
        source.kind =
            kind_by_type(*database.model.tables[table].find(column.name), *database.described[table].find(column.name));
      }
    }
    for (const Oid leaf : database.described[table].leaves) {
      numbers.push_back(cat(table));
      relations.push_back(cat(leaf));
    }
  }
  Names sequences;
  for (const Database::Sequence& sequence : database.sequences) {
    sequences.push_back(cat(sequence.feed.sequence));
  }
  const Results results = database.session.read([&](source_pg::Connection& connection) {
    constexpr source_pg::Expect result{.kind = source_pg::Expect::Kind::result};
    connection.query(unique_columns_sql, Names{array_literal(numbers), array_literal(relations)}, true, result);
    connection.query(sequence_states_sql, Names{array_literal(sequences)}, true, result);
  });
  parse_keys(results.at(0));
  parse_sequences(results.at(1));
}

void NewValues::parse_keys(const source_pg::Result& answer) {
  Columns key;
  for (int row = 0, count = PQntuples(answer.get()); row < count; ++row) {
    const size_t table = std::stoul(std::string(text_at(answer, row, 0)));
    if (const Column* const column = database_.tables.at(table).find(text_at(answer, row, 2))) {
      key.push_back(column);
      sources_[table][column->position].ignores_case |= text_at(answer, row, 3) == "t";
    }
    if (row + 1 == count || text_at(answer, row + 1, 1) != text_at(answer, row, 1)) {
      if (std::ranges::count(keys_[table], key) == 0) {
        keys_[table].push_back(key);
      }
      key.clear();
    }
  }
}

void NewValues::parse_sequences(const source_pg::Result& answer) {
  for (int row = 0; const Database::Sequence& sequence : database_.sequences) {
    if (Source& source = sources_[sequence.table][sequence.feed.column->position]; source.kind == Kind::number) {
      source.kind = Kind::sequence;
      source.feed = &sequence.feed;
      source.sequence = text_at(answer, row, 0);
      source.may_draw = text_at(answer, row, 1) == "t";
      source.last = whole_number(text_at(answer, row, 2)).value_or(0);
    }
    ++row;
  }
}

std::string NewValues::label_of(const Source& source) const {
  return cat("column ", in_quotes(source.column->name), " of table ", database_.tables[source.table].label);
}

Error NewValues::used_up(const Source& source) const {
  const std::string where = cat(" in environment ", in_quotes(database_.name));
  Error error = source.kind == Kind::variant
                    ? Error("22001", cat(label_of(source), " is too short for so many different values", where))
                          .with_hint("Ask for fewer copies, widen the column there, or give it an expression.")
                    : Error(sequence_used_up, cat(label_of(source), " runs out of values", where))
                          .with_hint("Ask for fewer copies, or give the column and its sequence a wider type there.");
  error.schema = database_.tables[source.table].schema;
  error.table = database_.tables[source.table].name;
  error.column = source.column->name;
  return error;
}

size_t NewValues::room_in(const Source& source, std::string_view old) {
  const std::optional<TypeShape>& shape = source.column->shape;
  if (!shape || shape->typmod < VARHDRSZ) {
    return SIZE_MAX;
  }
  const int length = pg::call(pg_mbstrlen_with_len, old.data(), static_cast<int>(old.size()));
  return std::max(shape->typmod - VARHDRSZ - length, 0);
}

std::optional<std::string> NewValues::recall(const Wish& wish, const std::string& memo) const {
  const Source& source = sources_[wish.table][wish.column->position];
  if (source.kind != Kind::variant) {
    return memo;
  }
  const std::optional<int64> number = whole_number(memo);
  return number ? plan::variant(wish.old, *number, room_in(source, wish.old)) : std::nullopt;
}

void NewValues::avoid(size_t table, const Column& column, std::string_view text) {
  Source& source = sources_[table][column.position];
  // 7.0 is in the way of 7.
  const bool is_number = source.kind == Kind::number || source.kind == Kind::sequence;
  source.avoided.insert(folded(is_number ? text.substr(0, text.find('.')) : text));
}

bool NewValues::take_turn() {
  if (is_rehearsing_ || std::exchange(has_turn_, true)) {
    return false;
  }
  database_.session.run({{cat("SELECT pg_catalog.pg_advisory_xact_lock(", turn_lock, ")")}});
  return true;
}

void NewValues::begin_transaction() {
  is_rehearsing_ = has_turn_ = false;
  for (std::vector<Source>& sources : sources_) {
    for (Source& source : sources) {
      source.drawn.clear();
      source.last.reset();
      source.spare_used = 0;
      source.last_variant.clear();
    }
  }
}

void NewValues::spend(bool were_written) {
  for (std::vector<Source>& sources : sources_) {
    for (Source& source : sources) {
      source.spare.erase(source.spare.begin(), source.spare.begin() + static_cast<ptrdiff_t>(source.spare_used));
      source.spare_used = 0;
      if (were_written) {
        for (const auto& [old, number] : source.last_variant) {
          source.last_written[old] = number;
        }
      } else {
        source.avoided.merge(source.drawn);
      }
    }
  }
}

// Without a sequence, the application can only find its next key as we do. It waits, and then sees ours.
void NewValues::lock_counted_tables(std::span<Source* const> sources) {
  std::set<std::string> tables;
  for (const Source* source : sources) {
    if (!is_rehearsing_ && !source->last && (source->kind == Kind::number || source->kind == Kind::time)) {
      take_turn();
      if (database_.tables[source->table].may_delete) {
        tables.insert(database_.relation_sql(source->table));
      }
    }
  }
  if (!tables.empty()) {
    database_.session.run({{cat("LOCK ", join(tables), " IN SHARE ROW EXCLUSIVE MODE")}});
  }
}

void NewValues::draw(std::span<const Wish> wishes) {
  std::vector<Source*> sources;
  for (const Wish& wish : wishes) {
    sources_[wish.table][wish.column->position].open.clear();
  }
  for (const Wish& wish : wishes) {
    Source& source = sources_[wish.table][wish.column->position];
    if (source.open.empty()) {
      sources.push_back(&source);
    }
    source.open.push_back(&wish);
  }
  lock_counted_tables(sources);
  for (unsigned round = 0; !sources.empty(); ++round) {
    std::vector<Command> commands;
    std::vector<Source*> asking;
    for (Source* source : sources) {
      if (std::optional<Command> command = serve(*source, round)) {
        commands.push_back(std::move(*command));
        asking.push_back(source);
      }
    }
    const Results answers = commands.empty() ? Results{} : database_.session.run(commands);
    for (size_t i = 0; i < asking.size(); ++i) {
      take_answer(*asking[i], answers.at(i));
    }
    sources = std::move(asking);
  }
}

std::optional<Command> NewValues::serve(Source& source, unsigned round) {
  if (source.kind == Kind::sequence && !source.may_draw) {
    throw Error(sqlstate::insufficient_privilege, cat("the role of environment ", in_quotes(database_.name),
                                                      " may not use the sequence of ", label_of(source)))
        .with_hint(cat("Grant it USAGE on sequence ", source.sequence, " there."));
  }
  if (source.kind == Kind::sequence && !is_rehearsing_) {
    return draw_from_sequence(source, round);
  }
  if (source.kind == Kind::variant) {
    return source.open.empty() ? std::nullopt : std::optional(propose_variants(source, round));
  }
  if (source.kind == Kind::uuid) {
    for (const Wish* wish : source.open) {
      grant(*wish, pg::Value(UUIDOID, pg::call([]() noexcept { return OidFunctionCall0(F_GEN_RANDOM_UUID); })).text());
    }
  } else if (source.last) {
    count_on(source);
  } else {
    return select_largest(source);
  }
  return std::nullopt;
}

void NewValues::take_answer(Source& source, const source_pg::Result& answer) {
  if (source.kind == Kind::variant) {
    accept_variants(source, answer);
  } else if (source.kind == Kind::sequence) {
    for (int row = 0; row < PQntuples(answer.get()); ++row) {
      if (std::string text(text_at(answer, row, 0)); !source.avoided.contains(text)) {
        source.spare.push_back(std::move(text));
      }
    }
  } else if (const std::string largest(text_at(answer, 0, 0)); largest.empty()) {
    source.last = 0;
  } else if (source.kind == Kind::time) {
    const pg::PortableValues portable;
    source.last = DatumGetInt64(pg::Value::parse(type_there(source), largest).datum());
  } else {
    source.last = whole_number(largest).value_or(PG_INT64_MAX);
  }
}

// Generated rows have negative keys, among which new ones do not belong.
Command NewValues::select_largest(const Source& source) const {
  const std::string column = cat("t.", sql_name(source.column->name));
  const std::string largest = cat("pg_catalog.max(", column, ")");
  return {cat("SELECT ", type_there(source) == NUMERICOID ? cat("pg_catalog.floor(", largest, ")") : largest, " FROM ",
              database_.relation_sql(source.table), " t WHERE ",
              source.kind == Kind::time ? cat("pg_catalog.isfinite(", column, ")") : cat(column, " > 0"))};
}

// Dates go on by days, and timestamps by seconds.
void NewValues::count_on(Source& source) {
  const Oid type = type_there(source);
  const bool is_time = source.kind == Kind::time;
  const int64 step = source.feed != nullptr ? source.feed->increment : is_time && type != DATEOID ? USECS_PER_SEC : 1;
  const pg::PortableValues portable;
  const int64 largest = largest_number(*source.column, type);
  int64 last = source.last.value_or(0);
  for (const Wish* wish : source.open) {
    std::string text;
    do {
      if (__builtin_add_overflow(last, step, &last) || last > largest ||
          (source.feed != nullptr && (last > source.feed->max_value || last < source.feed->min_value))) {
        throw used_up(source);
      }
      text = is_time ? pg::Value(type, Int64GetDatum(last)).text() : cat(last);
    } while (source.avoided.contains(text));
    grant(*wish, text);
    if (!is_rehearsing_) {
      source.drawn.insert(std::move(text));
    }
  }
  source.last = last;
}

// A sequence may be behind its table, which was seeded with explicit ids. Each round then draws twice as many.
std::optional<Command> NewValues::draw_from_sequence(Source& source, unsigned round) {
  constexpr size_t max_draws = size_t{1} << 26U;
  const size_t spare = source.spare.size() - source.spare_used;
  if (spare >= source.open.size()) {
    for (const Wish* wish : source.open) {
      grant(*wish, source.spare[source.spare_used++]);
    }
    return std::nullopt;
  }
  const size_t wanted = source.open.size() - spare;
  if (round > 0 && wanted << round > max_draws) {
    throw used_up(source).with_detail(cat("Sequence ", source.sequence, " gives only values that are taken."));
  }
  return Command{cat("WITH drawn AS MATERIALIZED (SELECT n, pg_catalog.nextval(", source.feed->sequence,
                     "::pg_catalog.regclass) AS value FROM pg_catalog.generate_series(1, ", wanted << round,
                     ") n) SELECT value FROM drawn WHERE NOT EXISTS (SELECT FROM ",
                     database_.relation_sql(source.table), " t WHERE t.", sql_name(source.column->name),
                     " = drawn.value) ORDER BY n LIMIT ", wanted + source.avoided.size())};
}

// Each round proposes twice as many for a wish as the one before.
Command NewValues::propose_variants(Source& source, unsigned round) {
  constexpr size_t max_proposals = 100'000;
  constexpr int misses_before_leap = 32;
  const size_t each = std::clamp<size_t>(max_proposals / source.open.size(), 1, size_t{1} << std::min(round, 16U));
  std::unordered_set<std::string> proposed;
  std::unordered_map<std::string_view, uint64> numbers;
  ArrayText texts;
  source.proposals.clear();
  for (const Wish* wish : source.open) {
    const std::string old(wish->old);
    uint64& number =
        numbers.try_emplace(wish->old, std::max(source.last_variant[old], source.last_written[old])).first->second;
    const size_t room = room_in(source, wish->old);
    int misses = 0;
    for (size_t made = 0; made < each;) {
      pg::check_for_interrupts();
      // Where many old values compete for the variants of one form, each would pass those of all the others.
      const bool leaps =
          misses > misses_before_leap && number < UINT32_MAX && plan::variant(wish->old, number * 4, room);
      std::optional<std::string> text = plan::variant(wish->old, number = leaps ? number * 2 : number + 1, room);
      if (!text) {
        break;
      }
      std::string key = folded(*text);
      if (source.avoided.contains(key) || source.drawn.contains(key) || !proposed.insert(std::move(key)).second) {
        misses = leaps ? 0 : misses + 1;
        continue;
      }
      texts.add(*text);
      source.proposals.push_back({wish->old, number, std::move(*text)});
      ++made;
    }
  }
  if (source.proposals.empty()) {
    throw used_up(source);
  }
  Command command;
  const Column& column = *source.column;
  const std::string held = cat("t.", sql_name(column.name));
  command.sql = cat("SELECT k.number - 1 FROM ", command.unnest(texts),
                    " WITH ORDINALITY k(text, number) WHERE EXISTS (SELECT FROM ", database_.relation_sql(source.table),
                    " t WHERE ",
                    source.ignores_case ? cat("pg_catalog.lower(", held, ") = pg_catalog.lower(k.text)")
                                        : cat(held, " ", column.equals_sql, " k.text::", column.type_sql),
                    ")");
  return command;
}

void NewValues::accept_variants(Source& source, const source_pg::Result& taken) {
  std::vector<bool> is_taken(source.proposals.size());
  for (int row = 0; row < PQntuples(taken.get()); ++row) {
    is_taken.at(key_position(taken, row)) = true;
  }
  std::unordered_map<std::string_view, std::deque<const Wish*>> waiting;
  for (const Wish* wish : source.open) {
    waiting[wish->old].push_back(wish);
  }
  for (size_t i = 0; Source::Proposal & proposal : source.proposals) {
    const bool is_free = !is_taken[i++];
    if (std::deque<const Wish*>& wishes = waiting[proposal.old]; !wishes.empty()) {
      source.last_variant[std::string(proposal.old)] = proposal.number;
      if (is_free) {
        source.drawn.insert(folded(proposal.text));
        *wishes.front()->value = {std::move(proposal.text), cat(proposal.number)};
        wishes.pop_front();
      }
    }
  }
  std::erase_if(source.open, [](const Wish* wish) { return wish->value->text.has_value(); });
}

}  // namespace lu::target_remote
