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

// Makes text and binary input and output functions exact and independent of the caller's settings. Messages sent
// meanwhile are not converted to the client's encoding, so keep it to the conversions.
class PortableValues : NonCopyable {
 public:
  PortableValues();
  ~PortableValues();

 private:
  int client_encoding_;
  int date_style_;
  int date_order_;
  int interval_style_;
  int float_digits_;
  int xml_option_;
  bool array_nulls_;
};

class LocalFlag : NonCopyable {
 public:
  LocalFlag(bool& flag, bool value) : flag_(flag), outer_(std::exchange(flag, value)) {}
  ~LocalFlag() { flag_ = outer_; }

 private:
  bool& flag_;
  bool outer_;
};

}  // namespace lu::pg
