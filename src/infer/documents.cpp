#include "infer/documents.hpp"

#include "infer/words.hpp"

namespace lu::infer {

// All that the documents have at one path.
struct DocumentTally::Node {
  using Child = std::unique_ptr<Node>;

  Tally scalars;
  std::int64_t numbers = 0;
  std::int64_t objects = 0;
  std::int64_t mentions = 0;  // of its key
  bool has_unlisted_keys = false;
  Personal in_keys = Personal::none;
  std::map<std::string, Child, std::less<>> members;
  Child other_members;
  Child elements;
};

namespace {

using Node = DocumentTally::Node;
using Step = plan::JsonStep;

// These bound the memory. A mask on an object or an array covers all that lies deeper.
constexpr size_t max_depth = 12;
constexpr size_t max_members = 200;
constexpr size_t max_nodes = 5000;

Node& made(Node::Child& child) { return *(child == nullptr ? child = std::make_unique<Node>() : child); }

// A key that most objects have may also hold punctuation and other scripts, as `@type` does.
bool may_be_field_name(std::string_view key, bool is_frequent) {
  constexpr size_t longest = 48;
  const auto is_usual = [&](char byte) {
    return is_frequent || is_alphanumeric(byte) || byte == '_' || byte == '-' || byte == ' ';
  };
  if (is_common_field_name(key)) {
    return true;
  }
  const std::string small = lowered(key);
  const auto is_name = [](std::string_view word) { return is_given_name(word) || is_surname(word); };
  return !key.empty() && key.size() <= longest && !is_digit(key.front()) && std::ranges::all_of(key, is_usual) &&
         std::ranges::count_if(key, is_digit) <= 2 && kind_of_value(key) == Personal::none &&
         kind_within(key) == Personal::none && std::ranges::none_of(split(small, "_- 0123456789.,:/@"), is_name);
}

// NOLINTBEGIN(misc-no-recursion): max_depth bounds it
void merge_nodes(Node::Child& into, Node::Child from) {
  if (from == nullptr) {
    return;
  }
  Node& node = made(into);
  node.scalars.merge(from->scalars);
  node.numbers += from->numbers;
  node.objects += from->objects;
  node.mentions += from->mentions;
  node.has_unlisted_keys = node.has_unlisted_keys || from->has_unlisted_keys;
  node.in_keys = std::max(node.in_keys, from->in_keys);
  for (auto& [key, member] : from->members) {
    merge_nodes(node.members[key], std::move(member));
  }
  merge_nodes(node.other_members, std::move(from->other_members));
  merge_nodes(node.elements, std::move(from->elements));
}

// An object with a layout has a key that is a common word, or that most of its kind have. Any other maps values to
// something, and so does one with a single key that could be no field's. A key that was seen once needs a firm
// layout, which has a key that all its objects share. The others become `*`, whose mask also covers their siblings.
void hide_value_keys(Node& node) {
  const auto shows_layout = [&](const auto& member) {
    return is_common_field_name(member.first) || member.second->mentions * 2 > node.objects;
  };
  const auto may_be_field = [&](const auto& member) {
    const std::int64_t mentions = member.second->mentions;
    return may_be_field_name(member.first, mentions > 2 && mentions * 2 > node.objects);
  };
  const auto is_everywhere = [&](const auto& member) {
    return node.objects > 2 && member.second->mentions == node.objects && may_be_field(member);
  };
  const bool has_layout = !node.has_unlisted_keys && std::ranges::any_of(node.members, shows_layout) &&
                          std::ranges::all_of(node.members, may_be_field);
  const bool is_firm = std::ranges::any_of(node.members, is_everywhere);
  for (auto member = node.members.begin(); member != node.members.end();) {
    if (is_common_field_name(member->first) || (has_layout && (is_firm || member->second->mentions > 1)) ||
        is_everywhere(*member)) {
      ++member;
    } else {
      merge_nodes(node.other_members, std::move(member->second));
      member = node.members.erase(member);
    }
  }
}

struct Branch {
  Node* node;
  plan::JsonPath path;
  std::string_view name;  // of the nearest key
};

plan::JsonPath extended(plan::JsonPath path, Step step) {
  path.push_back(std::move(step));
  return path;
}

// An array's elements count as the field that holds it.
void add_with_elements(std::vector<Branch>& branches, Branch branch) {
  for (; branch.node != nullptr; branch.node = branch.node->elements.get()) {
    branches.push_back(branch);
    branch.path.push_back({Step::Kind::any_index});
  }
}

void judge_branches(std::string_view owner, const std::vector<Branch>& branches, int this_year,
                    std::vector<PathVerdict>& found) {
  std::vector<Field> fields;
  fields.reserve(branches.size());
  for (const Branch& branch : branches) {
    const Tally& tally = branch.node->scalars;
    const Holds holds = tally.values == 0                      ? Holds::other
                        : branch.node->numbers == tally.values ? Holds::number
                                                               : Holds::text;
    fields.push_back({branch.name, holds, &tally});
  }
  const std::vector<Verdict> verdicts = judge(owner, fields, this_year);
  for (size_t i = 0; i < branches.size(); ++i) {
    Node& node = *branches[i].node;
    if (node.in_keys != Personal::none) {  // no path leads to a key, so the object goes
      const std::string reason = cat("some sampled keys look like ", treatment_of(node.in_keys).plural);
      found.push_back({plan::json_path_text(branches[i].path), {Personal::document, reason}});
      continue;
    }
    if (verdicts[i].kind != Personal::none) {
      found.push_back({plan::json_path_text(branches[i].path), verdicts[i]});
    }
    hide_value_keys(node);
    std::vector<Branch> members;
    for (const auto& [key, member] : node.members) {
      add_with_elements(members, {member.get(), extended(branches[i].path, {Step::Kind::key, key}), key});
    }
    add_with_elements(members,
                      {node.other_members.get(), extended(branches[i].path, {Step::Kind::any_key}), branches[i].name});
    judge_branches(branches[i].name, members, this_year, found);
  }
}
// NOLINTEND(misc-no-recursion)

}  // namespace

DocumentTally::DocumentTally() : root_(std::make_unique<Node>()) {}
DocumentTally::~DocumentTally() = default;

void DocumentTally::add(std::span<const Step> place, plan::JsonPart part, std::string_view text) {
  Node* parent = nullptr;
  Node* node = root_.get();
  for (const Step& step : place.first(std::min(place.size(), max_depth))) {
    parent = node;
    if (step.kind == Step::Kind::index) {
      node = &made(parent->elements);
    } else if (const auto member = parent->members.find(step.key); member != parent->members.end()) {
      node = member->second.get();
    } else if (parent->members.size() < max_members && nodes_ < max_nodes) {
      ++nodes_;
      node = &made(parent->members[step.key]);
    } else {
      parent->has_unlisted_keys = true;
      node = &made(parent->other_members);
    }
  }
  if (part == plan::JsonPart::string || part == plan::JsonPart::number) {
    node->scalars.add(text);
    node->numbers += part == plan::JsonPart::number ? 1 : 0;
  } else if (part == plan::JsonPart::key && parent != nullptr && place.size() <= max_depth) {
    if (parent->in_keys == Personal::none && (node->mentions == 0 || parent->has_unlisted_keys)) {
      const Personal kind = kind_of_value(text);
      parent->in_keys = kind < Personal::secret || kind == Personal::full_name ? kind : Personal::none;
    }
    ++node->mentions;
    parent->objects += place.back().index == 0 ? 1 : 0;
  }
}

std::vector<PathVerdict> DocumentTally::judge(std::string_view column, int this_year) {
  std::vector<Branch> top;
  add_with_elements(top, {root_.get(), {}, column});
  std::vector<PathVerdict> found;
  judge_branches("", top, this_year, found);
  return found;
}

}  // namespace lu::infer
