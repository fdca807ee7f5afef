#include "plan/diagram.hpp"

namespace lu::plan {
namespace {

using Style = Diagram::Style;

struct Look {
  std::string_view name;
  std::string_view line;
  std::string_view fill;
  std::string_view mermaid_arrow;
  std::string_view dot_line;
};

const Look& look_of(Style style) {
  static constexpr std::array<Look, 3> looks{
      {{"owned", "#1f5fa8", "#dbe9f9", "==>", "penwidth=2"},
       {"referenced", "#5a6570", "#ffffff", "-.->", "style=dashed"},
       {"disabled", "#c0504d", "#f1f1f1", "-.-x", "style=dotted, arrowhead=tee"}}};
  return looks.at(static_cast<size_t>(style));
}

bool is_control(char character) { return static_cast<unsigned char>(character) < ' ' || character == '\x7f'; }

bool is_word_character(char character) {
  const auto code = static_cast<unsigned char>(character);
  return code > '\x7f' || (code >= '0' && code <= '9') || (code >= 'a' && code <= 'z') || (code >= 'A' && code <= 'Z');
}

// Mermaid reads HTML, Markdown, icons and directives even between quotes, so all but harmless punctuation is encoded.
std::string mermaid_text(std::string_view text) {
  std::string encoded;
  for (size_t i = 0; i < text.size(); ++i) {
    const char character = is_control(text[i]) ? ' ' : text[i];
    const bool is_in_word =
        i > 0 && i + 1 < text.size() && is_word_character(text[i - 1]) && is_word_character(text[i + 1]);
    const bool is_harmless = is_word_character(character) ||
                             std::string_view(" ,").find(character) != std::string::npos ||
                             (is_in_word && (character == '_' || character == '.'));
    encoded += is_harmless ? cat(character) : cat("#", int{character}, ";");
    // It looks for $$formulas$$, fa:icons and \n after decoding, so an empty element breaks these up.
    encoded += character == '$' || character == ':' || character == '\\' ? "<wbr>" : "";
  }
  return encoded;
}

// For an HTML-like label, in which Graphviz still reads backslash escapes.
std::string dot_text(std::string_view text) {
  std::string encoded;
  for (const char character : text) {
    if (std::string_view("&<>\"[]").find(character) != std::string::npos) {
      encoded += cat("&#", int{character}, ";");
    } else {
      encoded.append(character == '\\' ? 2 : 1, is_control(character) ? ' ' : character);
    }
  }
  return encoded;
}

std::string dot_label(const Diagram::Box& box) {
  std::string label =
      cat(R"(<<table border="0" cellpadding="1" cellspacing="0"><tr><td><b>)", dot_text(box.title), "</b></td></tr>");
  for (const std::string& line : box.lines) {
    label += cat(R"(<tr><td align="left"><font point-size="11">)", dot_text(line), "</font></td></tr>");
  }
  return label + "</table>>";
}

std::map<int, std::vector<size_t>> boxes_by_rank(const Diagram& diagram) {
  std::map<int, std::vector<size_t>> ranks;
  for (size_t box = 0; box < diagram.boxes.size(); ++box) {
    ranks[diagram.boxes[box].rank].push_back(box);
  }
  return ranks;
}

Style style_of(const Population& population) {
  return !population.enabled ? Style::disabled : population.owned ? Style::owned : Style::referenced;
}

std::string caption_of(const Population& population, const std::string& parent) {
  static constexpr std::array modes = {"", ", insert", ", update", ", delete"};
  return cat(population.order, " ", population.name, parent.empty() ? "" : cat(", from ", parent),
             modes.at(static_cast<size_t>(population.mode)), population.local ? ", local" : "",
             population.enabled ? "" : ", disabled");
}

}  // namespace

Diagram unit_diagram(const Unit& unit, const TableLabel& label) {
  Diagram diagram{
      .title = cat("unit ", unit.name),
      .legend = "A table lists its populations with their orders. Thick links are owned, dashed ones referenced.",
      .rank_name = "order",
      .boxes = {},
      .arrows = {}};
  const std::vector<size_t> order = running_order(unit);
  std::map<Oid, size_t> box_of;
  std::map<Oid, int> ways_in;
  for (const size_t index : order) {
    const Population& population = unit.populations[index];
    ++ways_in[population.target];
    if (box_of.emplace(population.target, diagram.boxes.size()).second) {
      diagram.boxes.push_back({label(population.target), {}, population.order, Style::disabled});
    }
  }
  for (const size_t index : order) {
    const Population& population = unit.populations[index];
    Diagram::Box& box = diagram.boxes[box_of.at(population.target)];
    box.style = std::min(box.style, style_of(population));
    std::string parent;
    if (!population.is_root()) {
      diagram.arrows.push_back({box_of.at(population.parent), box_of.at(population.target), style_of(population)});
      parent = diagram.boxes[box_of.at(population.parent)].title;
    }
    // Labels on the arrows would collide, so the box says which is which where the names do not.
    const bool is_plain =
        ways_in.at(population.target) == 1 || population.name.find(cat("_", parent)) != std::string::npos;
    box.lines.push_back(caption_of(population, is_plain ? "" : parent));
  }
  return diagram;
}

std::string to_mermaid(const Diagram& diagram) {
  std::string text = "flowchart TB\n";
  for (const auto& [rank, boxes] : boxes_by_rank(diagram)) {
    text += cat("  subgraph rank", rank, " [\"", diagram.rank_name, " ", rank, "\"]\n");
    for (const size_t number : boxes) {
      const Diagram::Box& box = diagram.boxes[number];
      text += cat("    t", number, "[\"<b>", mermaid_text(box.title), "</b><br>", join(box.lines, "<br>", mermaid_text),
                  "\"]:::", look_of(box.style).name, "\n");
    }
    text += "  end\n";
  }
  for (const Diagram::Arrow& arrow : diagram.arrows) {
    text += cat("  t", arrow.from, " ", look_of(arrow.style).mermaid_arrow, " t", arrow.to, "\n");
  }
  for (const Style style : {Style::owned, Style::referenced, Style::disabled}) {
    const Look& look = look_of(style);
    text += cat("  classDef ", look.name, " fill:", look.fill, ",stroke:", look.line, ",color:#000000\n");
  }
  return text;
}

std::string to_dot(const Diagram& diagram) {
  std::string text =
      cat("digraph {\n  label=<<br/><b>", dot_text(diagram.title), "</b><br/>", dot_text(diagram.legend), R"(>
  graph [fontname=Helvetica, fontsize=12, nodesep=0.5, ranksep=0.5, pad=0.2]
  node [fontname=Helvetica, fontsize=14, shape=box, style="rounded,filled"]
)");
  std::string previous;
  for (const auto& [rank, boxes] : boxes_by_rank(diagram)) {
    const std::string heading = cat("rank", rank);
    text += cat("  {\n    rank=same\n    ", heading, " [label=\"", diagram.rank_name, " ", rank,
                "\", shape=plain, style=\"\", fontcolor=\"#5a6570\"]\n");
    for (const size_t box : boxes) {
      const Look& look = look_of(diagram.boxes[box].style);
      text += cat("    t", box, " [color=\"", look.line, "\", fillcolor=\"", look.fill,
                  "\", label=", dot_label(diagram.boxes[box]), "]\n");
    }
    text += cat("  }\n", previous.empty() ? "" : cat("  ", previous, " -> ", heading, " [style=invis, weight=100]\n"));
    previous = heading;
  }
  for (const Diagram::Arrow& arrow : diagram.arrows) {
    const Look& look = look_of(arrow.style);
    text += cat("  t", arrow.from, " -> t", arrow.to, " [", look.dot_line, ", color=\"", look.line, "\"]\n");
  }
  return text + "}\n";
}

}  // namespace lu::plan
