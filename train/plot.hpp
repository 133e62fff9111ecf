#pragma once

#include <iosfwd>
#include <string>
#include <vector>

namespace xgrad::train {

/// One line of a plot. It has a gap where a value is not finite.
struct Curve {
  std::string label{};
  std::vector<double> y{};
  /// Empty, it counts from 0.
  std::vector<double> x{};
};

/// The keyword arguments of `save_plot`.
struct PlotOptions {
  std::string title{};
  std::string xlabel{};
  std::string ylabel{};
  /// A logarithmic vertical axis, which leaves out values that are not positive.
  bool logy = false;
  /// In pixels.
  int width = 720;
  int height = 400;
  /// A logarithmic horizontal axis, as for rates.
  bool logx = false;
};

/// Draws curves as one SVG picture that needs no other file: `save_plot("loss.svg", {{"train", losses}})`.
void save_plot(const std::string& path, const std::vector<Curve>& curves, const PlotOptions& options = {});
void save_plot(std::ostream& out, const std::vector<Curve>& curves, const PlotOptions& options = {});

}  // namespace xgrad::train
