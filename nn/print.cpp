#include <cxxabi.h>

#include <cstdlib>
#include <ostream>
#include <typeinfo>
#include <xgrad/nn/internal/tree.hpp>
#include <xgrad/tensor/internal/fail.hpp>

namespace xgrad::nn {
namespace {

std::string indented(const std::string& text) {
  std::string result = "\n  ";
  for (const char c : text) result += c == '\n' ? std::string("\n  ") : std::string(1, c);
  return result;
}

std::string with_commas(std::int64_t count) {
  std::string digits = std::to_string(count);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string outline(const Module& module) {
  const std::string settings = module.extra_repr();
  const auto children = detail::ModuleTree::children(module);
  if (children.empty() && settings.find('\n') == std::string::npos) return module.name() + "(" + settings + ")";

  std::vector<std::string> texts;
  texts.reserve(children.size());
  for (const auto& [name, child] : children) texts.push_back(outline(child));
  const auto is_listed = [&](std::size_t i) {
    return detail::ModuleTree::is_collection(module) && children[i].first == std::to_string(i);
  };

  std::string text = module.name() + "(" + (settings.empty() ? "" : indented(settings));
  for (std::size_t first = 0, end = 0; first < texts.size(); first = end) {
    // A list shows a run of equal modules once.
    end = first + 1;
    while (end < texts.size() && is_listed(first) && is_listed(end) && texts[end] == texts[first]) ++end;
    text += indented(end == first + 1 ? detail::message("({}): {}", children[first].first, texts[first])
                                      : detail::message("({}-{}): {} x {}", first, end - 1, end - first, texts[first]));
  }
  return text + "\n)";
}

}  // namespace

std::string Module::name() const {
  const char* const mangled = typeid(*this).name();
  const std::unique_ptr<char, void (*)(void*)> demangled(abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr),
                                                         std::free);
  // Keeps what follows the last "::", and drops template arguments.
  std::string plain;
  int depth = 0;
  for (const char c : std::string_view(demangled ? demangled.get() : mangled)) {
    if (c == '<' || c == '>') {
      depth += c == '<' ? 1 : -1;
    } else if (depth == 0 && c == ':') {
      plain.clear();
    } else if (depth == 0) {
      plain += c;
    }
  }
  return plain;
}

std::string to_string(const Module& module) {
  const std::int64_t total = module.num_parameters();
  if (total == 0) return outline(module);
  const std::int64_t trainable = module.num_parameters(/*only_trainable=*/true);
  return outline(module) + "\nParameters: " + with_commas(total) +
         (trainable == total ? "" : " (" + with_commas(trainable) + " trainable)");
}

std::ostream& operator<<(std::ostream& out, const Module& module) { return out << to_string(module); }

}  // namespace xgrad::nn
