// Fits a curve to two columns of a table, prints the parameters with their standard errors, and draws the fit:
//
//   curve_fit cooling.csv --x minutes --y temperature --model exponential --plot cooling.svg
//
// To fit a curve of your own, add it to `models`. It needs no derivatives.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <xgrad/xgrad.hpp>

#include "support/dots.hpp"
#include "support/table_flags.hpp"

namespace xg = xgrad;
using xg::Tensor;

namespace {

/// A rough picture of points that are sorted by x, from which a model guesses its start.
struct Outline {
  Outline(const Tensor& x, const Tensor& y) {
    const std::int64_t few = std::max<std::int64_t>(1, y.numel() / 10);
    left = x[0].item<double>();
    right = x[-1].item<double>();
    first = y.narrow(0, 0, few).mean().item<double>();
    last = y.narrow(0, -few, few).mean().item<double>();
    const auto nearest = [](const Tensor& values, double to) {
      return (values - to).abs().argmin().item<std::int64_t>();
    };
    middle = y[nearest(x, (left + right) / 2)].item<double>();
    halfway = x[nearest(y, (first + last) / 2)].item<double>();
    const auto farthest = (y - (first + last) / 2).abs().argmax().item<std::int64_t>();
    peak_x = x[farthest].item<double>();
    peak_y = y[farthest].item<double>();
  }
  double width() const { return right - left; }

  double left, right;          // the ends of x
  double first, middle, last;  // y at the left, in the middle and at the right
  double halfway;              // the x at which y is halfway from first to last
  double peak_x, peak_y;       // the point that stands out the most
};

struct Model {
  const char* name;
  const char* formula;
  Tensor (*curve)(const Tensor& x, const Tensor& p);
  std::vector<double> (*start)(const Outline& data);
};

// The parameters p[0], p[1], ... are printed as a, b, ...
const std::vector<Model> models = {
    {"exponential", "a exp(-b (x - least x)) + c",
     [](const Tensor& x, const Tensor& p) { return p[0] * exp(-p[1] * (x - x.min())) + p[2]; },
     [](const Outline& d) -> std::vector<double> {
       const double rate = (std::abs(d.first - d.middle) > std::abs(d.middle - d.last) ? 2 : -2) / d.width();
       const double size = (d.first - d.last) / (1 - std::exp(-rate * d.width()));
       return {size, rate, d.first - size};
     }},
    {"gaussian", "a exp(-((x - b) / c)^2 / 2) + d",
     [](const Tensor& x, const Tensor& p) { return p[0] * exp(-((x - p[1]) / p[2]).square() / 2) + p[3]; },
     [](const Outline& d) -> std::vector<double> {
       return {d.peak_y - d.first, d.peak_x, d.width() / 10, d.first};
     }},
    {"logistic", "a / (1 + exp(-(x - b) / c)) + d",
     [](const Tensor& x, const Tensor& p) { return p[0] * sigmoid((x - p[1]) / p[2]) + p[3]; },
     [](const Outline& d) -> std::vector<double> {
       return {d.last - d.first, d.halfway, d.width() / 10, d.first};
     }},
    {"saturation", "a x / (b + x)", [](const Tensor& x, const Tensor& p) { return p[0] * x / (p[1] + x); },
     [](const Outline& d) -> std::vector<double> {
       return {d.last, d.right / 4};
     }},
    {"power", "a x^b", [](const Tensor& x, const Tensor& p) { return p[0] * pow(x, p[1]); },
     [](const Outline& d) -> std::vector<double> {
       return {d.last / d.right, 1};
     }},
    {"line", "a x + b", [](const Tensor& x, const Tensor& p) { return p[0] * x + p[1]; },
     [](const Outline& d) -> std::vector<double> {
       return {0, d.middle};
     }}};

std::string model_names() {
  std::string names;
  for (const Model& model : models) names += (names.empty() ? "" : ", ") + std::string(model.name);
  return names;
}

/// The first column of numbers that is not `taken`. One without a name is probably an index.
std::string first_numeric(const xg::io::Table& table, const std::string& taken) {
  for (const std::string& column : table.columns()) {
    if (table.is_numeric(column) && !column.starts_with("Unnamed: ") && table.find(column) != table.find(taken))
      return column;
  }
  throw xg::Error("the table has no two named columns of numbers; name them with --x and --y");
}

/// The rows that have a value in each of the columns, sorted by the first.
Tensor read_points(const xg::io::Table& table, const std::vector<std::string>& columns) {
  const Tensor all = table.numbers(columns, {.dtype = xg::float64, .missing = NAN});
  if (all.isinf().any().item<bool>()) throw xg::Error("the columns hold an infinity");
  const Tensor rows = all[~all.isnan().any(1)];
  if (rows.size(0) < all.size(0))
    std::printf("left out: %d rows with a missing value\n", static_cast<int>(all.size(0) - rows.size(0)));
  if (rows.size(0) == 0 || (rows.select(1, 0) == rows[0][0]).all().item<bool>()) {
    throw xg::Error("a curve needs points at two or more values of '" + columns[0] + "'");
  }
  return rows[rows.select(1, 0).argsort()];
}

}  // namespace

int main(int argc, char** argv) try {
  std::string x_name, y_name, sigma_name, model_name = "exponential", plot = "curve_fit.svg";
  std::vector<double> start;
  xg::optim::LeastSquaresOptions options;
  example::Flags flags("Fits a curve to two columns of a CSV or TSV file, with standard errors.");
  example::TableFlags file(flags);
  flags.add("--x", &x_name, "The column of x; by default the first with numbers");
  flags.add("--y", &y_name, "The column of y; by default the next");
  flags.add("--sigma", &sigma_name, "A column with the known standard deviation of each y");
  flags.add("--model", &model_name, "One of " + model_names());
  flags.add("--start", &start, "The parameters to start from; by default they are guessed");
  flags.add("--loss", &options.loss, "Against outliers: soft_l1, huber, cauchy or arctan");
  flags.add("--f-scale", &options.f_scale, "The residual from which such a loss sees an outlier");
  flags.add("--plot", &plot, "The SVG file to write");
  flags.parse(argc, argv);

  const auto model = std::ranges::find(models, model_name, &Model::name);
  if (model == models.end()) throw xg::Error("there is no model '" + model_name + "'; there are " + model_names());
  const xg::io::Table table = file.read();
  if (x_name.empty()) x_name = first_numeric(table, y_name);
  if (y_name.empty()) y_name = first_numeric(table, x_name);
  const bool weighted = !sigma_name.empty();
  const Tensor points =
      read_points(table, weighted ? std::vector{x_name, y_name, sigma_name} : std::vector{x_name, y_name});
  const Tensor x = points.select(1, 0), y = points.select(1, 1);
  const Tensor sigma = weighted ? points.select(1, 2) : xg::ones_like(y);
  if ((sigma <= 0).any().item<bool>()) throw xg::Error("the column '" + sigma_name + "' must be positive");

  const Outline outline(x, y);
  const std::vector<double> guess = model->start(outline);
  if (!start.empty() && start.size() != guess.size())
    throw xg::Error("--start needs " + std::to_string(guess.size()) + " numbers");
  const auto residuals = [&](const Tensor& p) { return (model->curve(x, p) - y) / sigma; };
  const auto fit = xg::optim::least_squares(residuals, xg::from_vector(start.empty() ? guess : start), options);
  std::printf("y = %s, for y '%s' and x '%s', at %d points\n%s\n", model->formula, y_name.c_str(), x_name.c_str(),
              static_cast<int>(x.numel()), fit.message.c_str());

  const Tensor grid = xg::linspace(outline.left, outline.right, 400, {.dtype = xg::float64});
  xg::train::save_plot(
      plot,
      {example::dots("data", x, y), {"fit", model->curve(grid, fit.x).to_vector<double>(), grid.to_vector<double>()}},
      {.title = model->formula, .xlabel = x_name, .ylabel = y_name});
  if (!fit.success) throw xg::Error("see " + plot + ", and try another --model or --start");

  const Tensor errors = fit.covariance({.absolute_sigma = weighted}).diagonal().sqrt();
  for (int i = 0; i < fit.x.numel(); ++i)
    std::printf("%c = %.6g +- %.3g\n", 'a' + i, fit.x[i].item<double>(), errors[i].item<double>());
  std::printf("root mean square residual %.4g\nwrote %s\n", (fit.fun * sigma).square().mean().sqrt().item<double>(),
              plot.c_str());
} catch (const std::exception& error) {
  return example::report(error);
}
