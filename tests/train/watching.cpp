#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>
#include <xgrad/io/table.hpp>
#include <xgrad/train/logs.hpp>
#include <xgrad/train/plot.hpp>
#include <xgrad/train/progress.hpp>

#include "support/files.hpp"

namespace train = xg::train;

namespace {

std::string svg_of(const std::vector<train::Curve>& curves, const train::PlotOptions& options = {}) {
  std::ostringstream out;
  train::save_plot(out, curves, options);
  return out.str();
}

/// What `action` writes to the standard error stream when that is a terminal of the given width.
std::string on_terminal(unsigned short columns, const std::function<void()>& action) {
  const int screen = ::posix_openpt(O_RDWR | O_NOCTTY);
  REQUIRE((screen >= 0 && ::grantpt(screen) == 0 && ::unlockpt(screen) == 0));
  const int terminal = ::open(::ptsname(screen), O_RDWR | O_NOCTTY);
  const winsize size{24, columns, 0, 0};
  ::ioctl(terminal, TIOCSWINSZ, &size);
  ::unsetenv("TERM");
  const int original = ::dup(STDERR_FILENO);
  ::dup2(terminal, STDERR_FILENO);
  std::string text = test::warnings_of(action);
  ::dup2(original, STDERR_FILENO);
  for (const int descriptor : {original, terminal, screen}) ::close(descriptor);
  return text;
}

}  // namespace

TEST_CASE("off a terminal the progress bar writes plain lines") {
  std::ostringstream out;
  {
    train::ProgressBar bar(4, {.desc = "epoch 1", .file = &out, .mininterval = 0, .initial = 1});
    bar.update({{"loss", 0.123456}, {"lr", 1e-3}});
    bar.write("a note");
    bar.update({{"loss", 2}}, 2);
  }
  std::istringstream lines(out.str());
  std::string line;
  CHECK((std::getline(lines, line) && line.starts_with("epoch 1:  50% 2/4 [") &&
         line.ends_with(", loss=0.1235, lr=0.001]")));
  CHECK((std::getline(lines, line) && line == "a note"));
  CHECK(
      (std::getline(lines, line) && line.starts_with("epoch 1: 100% 4/4 [") && line.ends_with(", loss=2, lr=0.001]")));
  CHECK_THAT(line, ContainsSubstring("<00:00, "));
  CHECK_FALSE(std::getline(lines, line));

  const std::string rare = test::warnings_of([] {
    train::ProgressBar bar(0, {.mininterval = 1e9});
    for (int i = 0; i < 100; ++i) bar.update();
  });
  CHECK((rare.starts_with("100 [") && rare.find('\n') == rare.size() - 1));
  CHECK(test::warnings_of([] { train::ProgressBar(3, {.disable = true}).write("a note"); }).empty());
  CHECK_ERROR("total -1", train::ProgressBar(-1));
}

TEST_CASE("on a terminal the progress bar redraws one line that fits") {
  const auto halfway = [] { train::ProgressBar(2, {.desc = "größe", .mininterval = 0}).update({{"loss", 1}}); };
  const std::string wide = on_terminal(120, halfway);
  CHECK(wide.find('\n') == wide.size() - 1);
  CHECK_THAT(wide, ContainsSubstring("\r\x1b[Kgröße:  50% ███████████████░░░░░░░░░░░░░░░ 1/2 ["));
  CHECK(on_terminal(16, halfway) == "\r\x1b[Kgröße:   0% 0/2\r\x1b[Kgröße:  50% 1/2\n");
}

TEST_CASE("a CSV log keeps every digit, keeps text as text, and survives a resume") {
  const test::Folder folder;
  const std::string path = folder / "runs/log.csv";
  {
    train::CsvLogger log(path);
    log.add_scalar("train/loss", 0.1 + 0.2, 0);
    log.add_scalar("=SUM(A1,\"x\")", 1, 1);
    log.add_scalar("1-2", NAN, 1);
    log.add_scalar("lost", 5, 2);
    CHECK_ERROR("one line of UTF-8 text, not 'a\\x0ab'", log.add_scalar("a\nb", 1, 3));
  }
  test::write_file(path, test::read_file(path) + "1,tor");
  train::CsvLogger(path, {.purge_step = 2}).add_scalar("again", 6, 2);
  train::CsvLogger(path).add_scalar("@more", -7, 3);
  CHECK(test::read_file(path) ==
        "step,tag,value\n0,train/"
        "loss,0.30000000000000004\n1,\"'=SUM(A1,\"\"x\"\")\",1\n1,'1-2,nan\n2,again,6\n3,'@more,-7\n");
  CHECK(xg::io::read_csv(path).numbers("value", {.dtype = xg::float64, .missing = 0})[0].item<double>() == 0.1 + 0.2);

  test::write_file(folder / "data.csv", "x,y\n1,2\n");
  CHECK_ERROR("is not a log", train::CsvLogger(folder / "data.csv"));
  CHECK_ERROR("cannot open it", train::CsvLogger(folder / "data.csv/log.csv"));
  CHECK_ERROR("cannot open it", train::SummaryWriter(folder / "data.csv"));
  CHECK(test::read_file(folder / "data.csv") == "x,y\n1,2\n");
}

TEST_CASE("TensorBoard's reader returns our scalars") {
  const test::Folder folder;
  train::SummaryWriter first(folder / "run");
  for (int step = 0; step < 4; ++step) first.add_scalar("train/loss", 0.5 * step, step);
  CHECK(test::read_file(std::filesystem::directory_iterator(folder / "run")->path()).find("brain.Event:2") !=
        std::string::npos);
  train::SummaryWriter resumed(folder / "run", {.purge_step = 2});
  resumed.add_scalar("train/loss", -8, 2);
  resumed.add_scalar("größe", INFINITY, 5'000'000'000);

  const char* python = test::python("XGRAD_TENSORBOARD_PYTHON");
  if (python == nullptr) return;
  CHECK(test::run_python(python, "train/reference/read_events.py", {folder / "run"}) ==
        "größe,5000000000,inf\ntrain/loss,0,0.0\ntrain/loss,1,0.5\ntrain/loss,2,-8.0\n");
}

TEST_CASE("logs and plots leave a read-only file alone, and take long names") {
  const test::Folder folder;
  const std::string path = folder / std::string(255, 'a');
  train::CsvLogger(path).add_scalar("loss", 1, 5);
  train::CsvLogger(path, {.purge_step = 5}).add_scalar("loss", 2, 5);
  std::filesystem::permissions(path, std::filesystem::perms::owner_read);
  CHECK_ERROR("read-only", train::CsvLogger(path, {}));
  CHECK_ERROR("read-only", train::CsvLogger(path, {.purge_step = 0}));
  CHECK_ERROR("read-only", train::save_plot(path, {}));
  CHECK(test::read_file(path) == "step,tag,value\n5,loss,2\n");
}

TEST_CASE("a plot puts points where its axes say, with gaps where values are not finite") {
  const std::string svg = svg_of({{.y = {0, 1, NAN, 0.5}, .x = {0, 10, 15, 20}}}, {.width = 296, .height = 278});
  // The axes run from 76 to 276, and from 232 to 16 with a margin of 8.
  CHECK_THAT(svg, ContainsSubstring("d=\"M76.0 224.0h0L176.0 24.0M276.0 124.0h0\""));
  CHECK_THAT(svg, ContainsSubstring("<text x=\"176.0\" y=\"248.0\" text-anchor=\"middle\">10</text>"));
  CHECK_THAT(svg, ContainsSubstring("y=\"108.0\" text-anchor=\"end\">0.6</text>"));
  const std::string log = svg_of({{.y = {1e-4, 1e-2, 1, 0}}}, {.logy = true, .width = 296, .height = 278});
  CHECK_THAT(log, ContainsSubstring("d=\"M76.0 224.0h0L176.0 124.0L276.0 24.0\""));
  CHECK_THAT(log, ContainsSubstring("y=\"128.0\" text-anchor=\"end\">0.01</text>"));
  const std::string rates =
      svg_of({{.y = {0, 1, 0}, .x = {1e-4, 1e-2, 1}}}, {.width = 296, .height = 278, .logx = true});
  CHECK_THAT(rates, ContainsSubstring("d=\"M76.0 224.0h0L176.0 24.0L276.0 224.0\""));
}

TEST_CASE("a plot keeps text as text, and takes any values") {
  const std::string svg = svg_of({{"<b>a & b</b>", {1, 2}}}, {.title = "größe\x01\xff"});
  CHECK_THAT(svg, ContainsSubstring(">&lt;b&gt;a &amp; b&lt;/b&gt;</text>"));
  CHECK_THAT(svg, ContainsSubstring(">größe \uFFFD</text>"));

  const std::vector<std::vector<double>> odd{
      {}, {0}, {3, 3}, {NAN}, {1e308, -1e308, 1}, {1e299, 1e-299}, {1, 1 + 1e-15}, {5e-324, 0}};
  for (const auto& values : odd) {
    for (const bool logy : {false, true}) {
      const std::string drawn = svg_of({{"a", values, values}}, {.logy = logy});
      INFO(drawn);
      CHECK((drawn.find("nan") == std::string::npos && drawn.find("inf") == std::string::npos));
    }
  }

  std::vector<double> long_run(200000, 1.0);
  long_run[123456] = 2;
  const test::Folder folder;
  train::save_plot(folder / "loss.svg", {{"", long_run}}, {.height = 278});
  CHECK(test::read_file(folder / "loss.svg").size() < 40000);
  CHECK_THAT(test::read_file(folder / "loss.svg"), ContainsSubstring("L461.2 24.0"));
  CHECK_ERROR("'a' has 1 x and 2 y values", svg_of({{"a", {1, 2}, {1}}}));
  CHECK_ERROR("not 10 by 400", svg_of({}, {.width = 10}));
}
