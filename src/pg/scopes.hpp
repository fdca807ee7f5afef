// Server state that is changed for the length of a C++ scope.
#pragma once

#include "pg/boundary.hpp"

namespace lu::pg {

// A memory context that is deleted with its owner.
class Memory : NonCopyable {
 public:
  explicit Memory(MemoryContext parent = CurrentMemoryContext);
  ~Memory();

  [[nodiscard]] MemoryContext get() const { return context_; }
  void reset() { MemoryContextReset(context_); }

 private:
  MemoryContext context_;
};

class UseMemory : NonCopyable {
 public:
  explicit UseMemory(MemoryContext context) : previous_(MemoryContextSwitchTo(context)) {}
  explicit UseMemory(const Memory& memory) : UseMemory(memory.get()) {}
  ~UseMemory() { MemoryContextSwitchTo(previous_); }

 private:
  MemoryContext previous_;
};

// What is allocated while it lives is freed at its end.
class ScratchMemory {
 public:
  explicit ScratchMemory(MemoryContext parent = CurrentMemoryContext) : memory_(parent), use_(memory_) {}

 private:
  Memory memory_;
  UseMemory use_;
};

// Settings that go back to what they were, together with any that called code changed.
class LocalSettings : NonCopyable {
 public:
  LocalSettings();
  ~LocalSettings();

  void set(const char* name, const std::string& value);

 private:
  int level_;
};

// Acts as `role`. If that is another role, neither side can gain the other's rights through session state.
class RunAs : NonCopyable {
 public:
  RunAs(Oid role, const std::string& search_path);
  ~RunAs() { SetUserIdAndSecContext(caller_, caller_flags_); }

 private:
  Oid caller_ = InvalidOid;
  int caller_flags_ = 0;
  LocalSettings settings_;
};

template <typename T>
class LocalValue : NonCopyable {
 public:
  LocalValue(T& variable, T value) : variable_(variable), outer_(std::exchange(variable, std::move(value))) {}
  ~LocalValue() { variable_ = outer_; }

 private:
  T& variable_;
  T outer_;
};

using LocalFlag = LocalValue<bool>;

// Send and receive functions convert text to and from the client's encoding, and file_fdw assumes that encoding for a
// file that names none. Messages that are sent meanwhile are not converted, so keep the scope short.
class DatabaseEncoding : NonCopyable {
 public:
  DatabaseEncoding() { SetClientEncoding(GetDatabaseEncoding()); }
  ~DatabaseEncoding() { SetClientEncoding(client_encoding_); }

 private:
  int client_encoding_ = pg_get_client_encoding();
};

// Makes text and binary input and output functions exact and independent of the caller's settings. The variables are
// set directly: none of them has an assign hook that matters here, and this runs for every batch.
class PortableValues {
  DatabaseEncoding encoding_;
  LocalValue<int> date_style_{DateStyle, USE_ISO_DATES};
  LocalValue<int> date_order_{DateOrder, DATEORDER_YMD};
  LocalValue<int> interval_style_{IntervalStyle, INTSTYLE_POSTGRES};
  LocalValue<int> float_digits_{extra_float_digits, 3};
  LocalValue<int> xml_option_{xmloption, XMLOPTION_CONTENT};
  LocalFlag array_nulls_{Array_nulls, true};
};

}  // namespace lu::pg
