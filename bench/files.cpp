// xgrad's side of table_files.py. Its files go to the folder that XGRAD_BENCH_FOLDER names.

#include <cstdlib>
#include <xgrad/autograd/autograd.hpp>
#include <xgrad/io/io.hpp>

#include "xgrad_side.hpp"

namespace xg = xgrad;

namespace {

class Job final : public bench::Workload {
 public:
  explicit Job(std::function<double()> action) : action_(std::move(action)) {}
  void step() override { result_ = action_(); }
  double loss() override { return result_; }

 private:
  std::function<double()> action_;
  double result_ = 0;
};

std::unique_ptr<bench::Workload> load(const std::string& kind, const bench::Sizes& sizes) {
  const char* folder = std::getenv("XGRAD_BENCH_FOLDER");
  const std::string stem = std::string(folder != nullptr ? folder : ".") + "/";
  if (kind == "save" || kind == "save-durably") {
    xg::manual_seed(0);
    xg::State state = xg::State::dict();
    for (std::int64_t i = 0; i < sizes.at(0); ++i) state[std::to_string(i)] = xg::rand({sizes.at(1)});
    return std::make_unique<Job>([stem, state, durable = kind != "save"] {
      xg::io::save(stem + "xgrad.pt", state, {.durable = durable});
      return state["0"].tensor()[-1].item<double>();
    });
  }
  if (kind == "load") {
    return std::make_unique<Job>([stem, kept = xg::State::list()]() mutable {
      return kept.elements().emplace_back(xg::io::load(stem + "xgrad.pt"))["0"].tensor()[-1].item<double>();
    });
  }
  if (kind == "csv") {
    return std::make_unique<Job>([path = stem + std::to_string(sizes.at(0)) + ".csv"] {
      const xg::io::Table table = xg::io::read_csv(path);
      const std::vector inputs(table.columns().begin(), table.columns().end() - 1);
      return static_cast<double>(table.numbers(inputs).numel() + table.classes("label").indices.numel());
    });
  }
  throw std::invalid_argument("unknown kind of workload: " + kind);
}

}  // namespace

int main(int argc, char** argv) { return bench::serve(bench::xgrad_side(load), argc, argv); }
