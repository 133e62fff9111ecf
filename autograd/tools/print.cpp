#include <algorithm>
#include <cctype>
#include <cmath>
#include <limits>
#include <ostream>
#include <xgrad/autograd/internal/access.hpp>

namespace xgrad {

using namespace detail;

namespace {

// What `set_printoptions` sets.
constinit std::atomic<int> precision = 4;
constinit std::atomic<std::int64_t> most_shown = 1000;
constinit std::atomic<int> edge_items = 3;
constinit std::atomic<int> line_width = 80;
enum class Scientific : std::uint8_t { by_values, always, never };
constinit std::atomic<Scientific> scientific_mode = Scientific::by_values;

constexpr std::string_view opening = "tensor(";

/// The elements as text, all in one notation, and the width of their column.
struct Cells {
  std::vector<std::string> texts;
  std::int64_t width = 1;
};

Cells integer_cells(const Tensor& x) {
  Cells cells;
  for (const std::int64_t value : x.to_vector<std::int64_t>()) {
    cells.texts.push_back(x.dtype() != boolean ? std::to_string(value) : value != 0 ? "True" : "False");
    cells.width = std::max<std::int64_t>(cells.width, std::ssize(cells.texts.back()));
  }
  return cells;
}

/// Zeros, infinities and NaNs have no say in the notation or the width.
Cells float_cells(const Tensor& x) {
  const std::vector<double> values = x.to_vector<double>();
  const auto has_say = [](double value) { return std::isfinite(value) && value != 0; };
  double least = std::numeric_limits<double>::infinity();
  double most = 0;
  bool whole = true;
  for (const double value : values) {
    if (!has_say(value)) continue;
    least = std::min(least, std::abs(value));
    most = std::max(most, std::abs(value));
    whole = whole && value == std::ceil(value);
  }
  const bool scientific = scientific_mode == Scientific::by_values ? most / least > 1e3 || most > 1e8 || least < 1e-4
                                                                   : scientific_mode == Scientific::always;
  const std::string notation =
      whole && !scientific ? "{:.0f}." : message("{{:.{}{}}}", precision.load(), scientific ? 'e' : 'f');
  Cells cells;
  for (const double value : values) {
    cells.texts.push_back(std::isnan(value) ? "nan" : message(std::isinf(value) ? "{}" : notation.c_str(), value));
    if (has_say(value)) cells.width = std::max<std::int64_t>(cells.width, std::ssize(cells.texts.back()));
  }
  return cells;
}

/// Lays out the elements of a tensor that is not empty in nested brackets.
class Table {
 public:
  explicit Table(const Tensor& x) : full_(x.shape()) {
    Tensor edges = x.detach();
    for (std::int64_t d = 0; d < x.dim() && x.numel() > most_shown; ++d) {
      if (full_[d] <= 2 * edge_) continue;
      edges = cat({edges.narrow(d, 0, edge_), edges.narrow(d, full_[d] - edge_, edge_)}, d);
    }
    shown_ = edges.shape();
    cells_ = x.is_floating_point() ? float_cells(edges) : integer_cells(edges);
  }

  /// The next block of dimensions `dim` and up.
  std::string block(std::int64_t dim) {
    if (dim == shown_.size()) return message("{:>{}}", cells_.texts[next_++], cells_.width);
    const std::int64_t indent = std::ssize(opening) + dim;
    const std::int64_t deeper = shown_.size() - dim - 1;
    const std::int64_t per_line =
        deeper > 0 ? 1 : std::max<std::int64_t>(1, (line_width - indent) / (cells_.width + 2));
    const std::string line_break =
        "," + std::string(std::max<std::int64_t>(deeper, 1), '\n') + std::string(indent + 1, ' ');
    const bool has_gap = shown_[dim] < full_[dim];
    std::string text = "[";
    for (std::int64_t i = 0; i < shown_[dim] + (has_gap ? 1 : 0); ++i) {
      if (i > 0) text += i % per_line == 0 ? line_break : ", ";
      text += !has_gap || i != edge_ ? block(dim + 1) : deeper > 0 ? "..." : " ...";
    }
    return text + "]";
  }

 private:
  std::int64_t edge_ = edge_items;
  Shape full_;
  Shape shown_;
  Cells cells_;
  std::size_t next_ = 0;
};

/// "log_softmax" becomes "LogSoftmaxBackward0".
std::string backward_name(std::string_view op) {
  std::string name;
  bool starts_word = true;
  for (const char letter : op) {
    if (letter != '_') name += starts_word ? static_cast<char>(std::toupper(letter)) : letter;
    starts_word = letter == '_';
  }
  return name + "Backward0";
}

/// What the elements themselves do not show.
std::vector<std::string> notes_on(const Tensor& x) {
  std::vector<std::string> notes;
  if (x.numel() == 0 && x.dim() != 1) {
    const std::string sizes = to_string(x.shape());
    notes.push_back(message("size=({})", sizes.substr(1, sizes.size() - 2)));
  }
  const bool plain_to_see = x.numel() > 0 && (x.dtype() == int64 || x.dtype() == boolean);
  if (x.dtype() != get_default_dtype() && !plain_to_see) {
    notes.push_back("dtype=torch." + to_string(x.dtype()));
  }
  if (!x.is_leaf()) {
    notes.push_back(message("grad_fn=<{}>", backward_name(impl(x).node->name)));
  } else if (x.requires_grad()) {
    notes.emplace_back("requires_grad=True");
  }
  return notes;
}

}  // namespace

void set_printoptions(const PrintOptions& options) {
  PrintOptions base{precision.load(), most_shown.load(), edge_items.load(), line_width.load()};
  if (options.profile == "default" || options.profile == "full") {
    base = {4, options.profile == "full" ? INT64_MAX : 1000, 3, 80};
  } else if (options.profile == "short") {
    base = {2, 1000, 2, 80};
  } else if (options.profile) {
    fail("set_printoptions: the profile must be default, short or full, but is '{}'", *options.profile);
  }
  const int digits = options.precision.value_or(*base.precision), edge = options.edgeitems.value_or(*base.edgeitems);
  if (digits < 0 || digits > 100) fail("set_printoptions: precision must be from 0 to 100, but is {}", digits);
  if (edge < 0) fail("set_printoptions: edgeitems must not be negative, but is {}", edge);
  precision = digits;
  edge_items = edge;
  most_shown = options.threshold.value_or(*base.threshold);
  line_width = options.linewidth.value_or(*base.linewidth);
  scientific_mode = !options.sci_mode   ? Scientific::by_values
                    : *options.sci_mode ? Scientific::always
                                        : Scientific::never;
}

std::string to_string(const Tensor& x) {
  if (!x.defined()) return "None";
  std::string text = std::string(opening) + (x.numel() == 0 ? "[]" : Table(x).block(0));
  // The count runs two ahead on the elements' last line, as PyTorch's does.
  auto column = static_cast<std::int64_t>(text.size() - (text.rfind('\n') + 1)) + 2;
  for (const std::string& note : notes_on(x)) {
    const bool fits = column + 2 + std::ssize(note) <= line_width;
    text += fits ? ", " : ",\n" + std::string(opening.size(), ' ');
    text += note;
    column = (fits ? column + 2 : std::ssize(opening)) + std::ssize(note);
  }
  return text + ")";
}

std::ostream& operator<<(std::ostream& out, const Tensor& x) { return out << to_string(x); }

}  // namespace xgrad
