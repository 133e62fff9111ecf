// xgrad's side of the table of sparse gradients. A workload is "OPTIMIZER ROWS": a whole training step, which looks up
// 2000 rows of a table of ROWS x 64.

#include <xgrad/xgrad.hpp>

#include "xgrad_side.hpp"

namespace {

namespace xg = xgrad;

class SparseStep : public bench::Workload {
 public:
  SparseStep(const std::string& name, std::int64_t rows)
      : table_(rows, 64, {.sparse = true}),
        optimizer_(xg::optim::make(name, table_.parameters(), {{"lr", 0.01}})),
        batches_(xg::randint(rows, {256, 2000}).unbind()) {}

  void step() override {
    optimizer_->zero_grad();
    loss_ = table_(batches_[steps_++ % batches_.size()]).square().mean();
    loss_.backward();
    optimizer_->step();
  }
  double loss() override { return loss_.item<double>(); }

 private:
  xg::nn::Embedding table_;
  std::unique_ptr<xg::optim::Optimizer> optimizer_;
  /// So many that the rows of a large table have left the caches before they come again.
  std::vector<xg::Tensor> batches_;
  std::size_t steps_ = 0;
  xg::Tensor loss_;
};

}  // namespace

int main(int argc, char** argv) {
  const auto load = [](const std::string& name, const bench::Sizes& sizes) {
    xg::manual_seed(0);
    return std::make_unique<SparseStep>(name, sizes.at(0));
  };
  return bench::serve(bench::xgrad_side(load), argc, argv);
}
