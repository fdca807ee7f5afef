#include "plan/task_policy.hpp"

#include <gmock/gmock.h>

#include <array>
#include <string>

#include "core/error.hpp"

namespace lu::plan {
namespace {

using enum Action;
using enum SyncPolicy;

// A letter for an absent, a stale, a fresh and a generated copy.
std::string decisions(Action action, SyncPolicy policy, bool version) {
  std::string letters;
  for (const Copy copy : {Copy::absent, Copy::stale, Copy::fresh, Copy::generated}) {
    constexpr std::string_view none_source_generator_rejected = "-SGR";
    letters += none_source_generator_rejected.at(
        static_cast<size_t>(repopulation({.action = action, .policy = policy, .version = version}, copy)));
  }
  return letters;
}

std::array<std::string, 3> by_policy(Action action, bool version) {
  return {decisions(action, always, version), decisions(action, if_stale, version), decisions(action, never, version)};
}

TEST(Repopulation, EveryCombination) {
  using testing::ElementsAre;
  EXPECT_THAT(by_policy(load, false), ElementsAre("SSS-", "SS--", "R---"));
  EXPECT_THAT(by_policy(load, true), ElementsAre("----", "----", "----"));
  for (const bool version : {false, true}) {
    EXPECT_THAT(by_policy(extract, version), ElementsAre("SSS-", "SS--", "R---"));
    EXPECT_THAT(by_policy(generate, version), ElementsAre("GGGG", "GGGG", "R---"));
    EXPECT_THAT(by_policy(remove, version), ElementsAre("----", "----", "----"));
    EXPECT_THAT(by_policy(reserve, version), ElementsAre("----", "----", "----"));
  }
}

std::string verdict(const TaskShape& task) {
  try {
    check_task(task);
    return "ok";
  } catch (const Error& error) {
    return error.message;
  }
}

TEST(CheckTask, AcceptsWhatMakesSense) {
  for (const TaskShape& task : std::initializer_list<TaskShape>{
           {.action = extract, .policy = if_stale, .ids = true, .version = true, .expiry = true},
           {.action = extract, .query = true},
           {.action = load, .count = true, .condition = true, .environment = true, .adopt = true, .seed = true},
           {.action = load, .policy = never, .environment = true, .version = true},
           {.action = generate, .count = true, .seed = true, .recipe = true},
           {.action = generate, .policy = never, .ids = true},
           {.action = remove, .ids = true, .environment = true, .adopt = true},
           {.action = extract, .ids = true, .adopt = true},
           {.action = reserve, .ids = true, .environment = true, .expiry = true, .note = true}}) {
    EXPECT_EQ(verdict(task), "ok");
  }
}

TEST(CheckTask, RefusesWhatDoesNot) {
  for (const auto& [task, problem] : std::initializer_list<std::pair<TaskShape, const char*>>{
           {{.action = extract}, "needs entities"},
           {{.action = extract, .version = true}, "needs entities"},
           {{.action = extract, .ids = true, .environment = true}, "takes no environment"},
           {{.action = extract, .ids = true, .count = true}, "only one of"},
           {{.action = extract, .ids = true, .condition = true}, "condition only with count"},
           {{.action = extract, .ids = true, .seed = true}, "seed only with count"},
           {{.action = extract, .ids = true, .recipe = true}, "no counts or expressions"},
           {{.action = reserve, .ids = true, .environment = true, .adopt = true}, "nothing to adopt"},
           {{.action = extract, .ids = true, .expiry = true}, "nothing that expires"},
           {{.action = load, .ids = true}, "needs an environment"},
           {{.action = load, .ids = true, .environment = true, .note = true}, "takes no note"},
           {{.action = load, .policy = if_stale, .environment = true, .version = true}, "does not apply"},
           {{.action = generate, .ids = true}, "needs a count"},
           {{.action = generate, .policy = never, .count = true}, "makes nothing"},
           {{.action = generate, .count = true, .version = true}, "takes no version"},
           {{.action = remove, .policy = if_stale, .ids = true, .environment = true}, "does not apply"},
           {{.action = reserve, .ids = true, .environment = true, .version = true}, "takes no version"}}) {
    EXPECT_THAT(verdict(task), testing::HasSubstr(problem));
  }
}

}  // namespace
}  // namespace lu::plan
