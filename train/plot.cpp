#include <algorithm>
#include <array>
#include <cmath>
#include <xgrad/io/internal/input.hpp>
#include <xgrad/io/internal/output.hpp>
#include <xgrad/io/internal/text.hpp>
#include <xgrad/train/place.hpp>
#include <xgrad/train/plot.hpp>

namespace xgrad::train {
namespace {

using namespace detail;

/// Text for XML, which has no way to write control characters or broken UTF-8.
std::string escape(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const std::string_view letter = take_character(text);
    if (!is_utf8(letter) || letter == "\xEF\xBF\xBE" || letter == "\xEF\xBF\xBF") {
      safe += "\uFFFD";
    } else if (letter == "<" || letter == ">" || letter == "&") {
      safe += letter == "<" ? "&lt;" : letter == ">" ? "&gt;" : "&amp;";
    } else {
      safe += static_cast<unsigned char>(letter[0]) < ' ' ? " " : letter;
    }
  }
  return safe;
}

std::string text_at(double x, double y, const char* anchor, std::string_view text, const std::string& more = {}) {
  if (text.empty()) return {};
  return message("<text x=\"{:.1f}\" y=\"{:.1f}\" text-anchor=\"{}\"{}>{}</text>\n", x, y, anchor, more, escape(text));
}

/// Maps values to pixels.
class Axis {
 public:
  Axis(double first_pixel, double last_pixel, bool logarithmic)
      : first_(first_pixel), last_(last_pixel), log_(logarithmic) {}

  bool shows(double value) const { return std::abs(scaled(value)) < 1e300; }
  void include(double value) {
    low_ = std::min(low_, scaled(value));
    high_ = std::max(high_, scaled(value));
  }

  /// Fixes the range, with a margin as a share of it, and returns round values within it and their labels.
  std::vector<std::pair<double, std::string>> ticks(double margin) {
    if (low_ > high_) low_ = high_ = 0;
    const double size = std::max(std::abs(low_), std::abs(high_));
    const bool flat = high_ - low_ <= std::max(size * 1e-12, 1e-300);
    const double pad = !flat ? (high_ - low_) * margin : size > 1e-290 ? size / 10 : 1;
    low_ -= pad;
    high_ += pad;
    // Over less than two decades, a logarithmic axis is better served by evenly spaced values.
    const bool decades = log_ && (high_ - low_ >= 2 || size > 290);
    const double from = log_ && !decades ? std::pow(10, low_) : low_;
    const double to = log_ && !decades ? std::pow(10, high_) : high_;
    const double rough = std::max((to - from) / 7, decades ? 1.0 : 0.0);
    const double power = std::pow(10, std::floor(std::log10(rough)));
    const double step = power * (rough <= power ? 1 : rough <= 2 * power ? 2 : rough <= 5 * power ? 5 : 10);
    const int digits =
        std::clamp(static_cast<int>(std::log10(std::max(std::abs(from), std::abs(to)) / step)) + 2, 6, 15);
    std::vector<std::pair<double, std::string>> found;
    for (int i = 0; i <= 8; ++i) {
      const double at = (std::ceil(from / step) + i) * step + 0.0;
      if (at > to + step * 1e-9) break;
      const double value = decades ? std::pow(10, at) : at;
      if (shows(value)) found.emplace_back(pixel(value), message("{:.{}g}", value, digits));
    }
    return found;
  }

  double pixel(double value) const { return first_ + (scaled(value) - low_) / (high_ - low_) * (last_ - first_); }

 private:
  double scaled(double value) const { return log_ ? std::log10(value) : value; }

  double first_;
  double last_;
  bool log_;
  double low_ = HUGE_VAL;
  double high_ = -HUGE_VAL;
};

double x_of(const Curve& curve, std::size_t i) { return curve.x.empty() ? static_cast<double>(i) : curve.x[i]; }

/// A curve's path. Of the points within one pixel's width only the ends and the extremes can be seen, and are kept.
std::string path_of(const Curve& curve, const Axis& across, const Axis& up) {
  const auto shown = [&](std::size_t i) { return across.shows(x_of(curve, i)) && up.shows(curve.y[i]); };
  const auto column = [&](std::size_t i) { return std::floor(across.pixel(x_of(curve, i))); };
  std::string path;
  for (std::size_t first = 0, last = 0; first < curve.y.size(); first = ++last) {
    if (!shown(first)) continue;
    while (last + 1 < curve.y.size() && shown(last + 1) && column(last + 1) == column(first)) ++last;
    const double* y = curve.y.data();
    const auto [lowest, highest] = std::minmax_element(y + first, y + last + 1);
    const std::array<std::size_t, 4> kept{first, static_cast<std::size_t>(std::min(lowest, highest) - y),
                                          static_cast<std::size_t>(std::max(lowest, highest) - y), last};
    for (std::size_t k = 0; k < kept.size(); ++k) {
      if (k > 0 && kept[k] == kept[k - 1]) continue;
      const bool starts = k == 0 && (first == 0 || !shown(first - 1));
      // With round ends, a line of no length shows a point that stands alone.
      path += message(starts ? "M{:.1f} {:.1f}h0" : "L{:.1f} {:.1f}", across.pixel(x_of(curve, kept[k])),
                      up.pixel(y[kept[k]]));
    }
  }
  return path;
}

std::string draw(const std::vector<Curve>& curves, const PlotOptions& options) {
  constexpr int least_side = 200;
  if (options.width < least_side || options.height < least_side) {
    fail("the picture must be at least {0} by {0} pixels, not {1} by {2}", least_side, options.width, options.height);
  }
  std::size_t longest_label = 0;
  for (const Curve& curve : curves) {
    if (!curve.x.empty() && curve.x.size() != curve.y.size()) {
      fail("the curve {} has {} x and {} y values", excerpt(curve.label), curve.x.size(), curve.y.size());
    }
    longest_label = std::max(longest_label, curve.label.size());
  }
  const double legend =
      longest_label == 0 ? 0 : std::min(30 + 7.0 * static_cast<double>(longest_label), options.width * 0.35);
  const double left = 76;
  const double right = options.width - 20 - legend;
  const double top = options.title.empty() ? 16 : 40;
  const double bottom = options.height - 46;
  Axis across(left, right, options.logx);
  Axis up(bottom, top, options.logy);
  for (const Curve& curve : curves) {
    for (std::size_t i = 0; i < curve.y.size(); ++i) {
      if (!across.shows(x_of(curve, i)) || !up.shows(curve.y[i])) continue;
      across.include(x_of(curve, i));
      up.include(curve.y[i]);
    }
  }

  std::string svg = message(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0}\" height=\"{1}\" viewBox=\"0 0 {0} {1}\" "
      "font-family=\"sans-serif\" font-size=\"12\">\n<rect width=\"{0}\" height=\"{1}\" fill=\"white\"/>\n",
      options.width, options.height);
  const auto stroke = [&](const std::string& path, const std::string& style) {
    svg +=
        message("<path d=\"{}\" fill=\"none\" stroke-linecap=\"round\" stroke-linejoin=\"round\" {}/>\n", path, style);
  };
  std::string grid;
  for (const auto& [x, label] : across.ticks(0)) {
    grid += message("M{:.1f} {}V{}", x, top, bottom);
    svg += text_at(x, bottom + 16, "middle", label);
  }
  for (const auto& [y, label] : up.ticks(0.04)) {
    grid += message("M{} {:.1f}H{}", left, y, right);
    svg += text_at(left - 6, y + 4, "end", label);
  }
  stroke(grid, "stroke=\"#e4e4e4\"");
  stroke(message("M{} {}V{}H{}", left, top, bottom, right), "stroke=\"#555\"");
  svg += text_at((left + right) / 2, 24, "middle", options.title, " font-size=\"15\"");
  svg += text_at((left + right) / 2, bottom + 36, "middle", options.xlabel);
  svg += text_at(-(top + bottom) / 2, 16, "middle", options.ylabel, " transform=\"rotate(-90)\"");

  // Okabe and Ito's colours, which the colour-blind can tell apart.
  constexpr std::array colours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"};
  constexpr std::array dashes{"none", "6 4", "1 4"};
  double legend_y = top + 8;
  for (std::size_t i = 0; i < curves.size(); ++i) {
    const std::string style = message("stroke=\"{}\" stroke-width=\"1.8\" stroke-dasharray=\"{}\"",
                                      colours[i % colours.size()], dashes[i / colours.size() % dashes.size()]);
    stroke(path_of(curves[i], across, up), style);
    if (curves[i].label.empty()) continue;
    stroke(message("M{} {}h18", right + 14, legend_y), style);
    svg += text_at(right + 38, legend_y + 4, "start", curves[i].label);
    legend_y += 18;
  }
  return svg + "</svg>\n";
}

}  // namespace

void save_plot(const std::string& path, const std::vector<Curve>& curves, const PlotOptions& options) {
  if (!is_main_process()) return;
  in_context("save_plot: " + path,
             [&] { replace_file(path, [&](std::ostream& out) { write_bytes(out, draw(curves, options)); }); });
}

void save_plot(std::ostream& out, const std::vector<Curve>& curves, const PlotOptions& options) {
  in_context("save_plot", [&] { write_bytes(out, draw(curves, options)); });
}

}  // namespace xgrad::train
