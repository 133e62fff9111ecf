// The names for files and tables that release 0.2 adds. See api.hpp.

#include "api.hpp"

TEST_CASE("the options for files that are new in 0.2") {
  EXPECT(!io::LoadOptions{}.skip_unknown && io::LoadOptions{false, true}.skip_unknown);
  EXPECT(!io::CsvOptions{}.skip_rows_after_header && !io::CsvOptions{}.row_names);

  std::istringstream csv("x\nunit,kg\nann,1\nbob,2\n");
  const io::CsvOptions options{.header_line = 1, .decimal = '.', .skip_rows_after_header = 1, .row_names = true};
  SAME(io::read_csv(csv, options).numbers("x"), xg::tensor({1.0, 2.0}));

  xg::Tensor last;
  const train::Checkpoint checkpoint{{"last", last}};
  checkpoint.load(XGRAD_TEST_DIR "/io/reference/foreign2.pt", {.skip_unknown = true});
  SAME(last, xg::ones({12}));
}
