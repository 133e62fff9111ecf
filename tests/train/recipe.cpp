#include <filesystem>
#include <fstream>
#include <iostream>
#include <random>
#include <sstream>
#include <xgrad/optim/make.hpp>
#include <xgrad/train/place.hpp>
#include <xgrad/train/recipe.hpp>

#include "support/check.hpp"

namespace {

using xg::train::Recipe;

std::unique_ptr<xg::optim::Optimizer> optimizer_of(Recipe recipe) {
  recipe.silent = true;
  return recipe.load_optimizer({xg::zeros({1}, {.requires_grad = true})});
}

std::vector<double> rates_of(Recipe recipe, int count, std::optional<std::int64_t> loader_len = {}) {
  recipe.silent = true;
  recipe.learning_rate = 1;
  const auto optimizer = optimizer_of(recipe);
  xg::schedule::Scheduler scheduler = recipe.load_scheduler(optimizer, loader_len);
  std::vector<double> rates;
  for (int i = 0; i < count; ++i, scheduler.step()) rates.push_back(optimizer->param_groups()[0].lr());
  return rates;
}

std::string report_of(const Recipe& recipe) {
  std::ostringstream out;
  std::streambuf* const previous = std::cout.rdbuf(out.rdbuf());
  recipe.load_scheduler(recipe.load_optimizer({xg::zeros({1})}), 10);
  std::cout.rdbuf(previous);
  return out.str();
}

struct RecipeFile {
  explicit RecipeFile(const std::string& bytes) { std::ofstream(path, std::ios::binary) << bytes; }
  RecipeFile(const RecipeFile&) = delete;
  RecipeFile& operator=(const RecipeFile&) = delete;
  ~RecipeFile() { std::remove(path.c_str()); }
  std::string path =
      std::filesystem::temp_directory_path() / ("recipe" + std::to_string(std::random_device()()) + ".json");
};

Recipe recipe_from(const std::string& json) {
  Recipe recipe;
  recipe.read_json(RecipeFile(json).path);
  return recipe;
}

}  // namespace

TEST_CASE("a recipe with nothing set is AdamW at a constant rate") {
  const auto optimizer = optimizer_of({});
  CHECK(optimizer->name() == "AdamW");
  CHECK(optimizer->defaults().lr() == 1e-3);
  CHECK(optimizer->defaults().get("weight_decay") == 0.01);
  CHECK(rates_of({}, 3) == std::vector<double>{1, 1, 1});
}

TEST_CASE("a recipe's fields go to the optimizers that have them") {
  Recipe recipe{.learning_rate = 0.5, .momentum = 0.7, .weight_decay = 0.2, .beta2 = 0.6, .eps = 0.25, .amsgrad = true};
  for (const std::string& name : xg::optim::names()) {
    recipe.optimizer = name;
    CHECK(optimizer_of(recipe)->defaults().lr() == 0.5);
  }
  recipe.optimizer = "sgd";
  CHECK(optimizer_of(recipe)->defaults().get("momentum") == 0.7);
  CHECK(optimizer_of(recipe)->defaults().get("weight_decay") == 0.2);
  recipe.optimizer = "Adam";
  CHECK(to_string(optimizer_of(recipe)->defaults().get("betas")) == "(0.9, 0.6)");
  CHECK(optimizer_of(recipe)->defaults().get("amsgrad") == 1.0);
}

TEST_CASE("a recipe makes SAM around an optimizer, and passes on the switches") {
  Recipe recipe;
  recipe.read_known_flags(
      {"--optimizer", "sam(adamw)", "--rho", "0.5", "--caution", "--stochastic-rounding", "--silent"});
  CHECK(recipe.optimizer == "SAM(AdamW)");
  const auto optimizer = optimizer_of(recipe);
  CHECK(dynamic_cast<xg::optim::SAM&>(*optimizer).options().rho == 0.5);
  CHECK(optimizer->defaults().get("caution") + optimizer->defaults().get("stochastic_rounding") == 2);
  CHECK(optimizer_of({.optimizer = "SAM"})->name() == "SAM(SGD)");
  CHECK(optimizer_of({.optimizer = "SOAP", .precondition_frequency = 3})->defaults().get("precondition_frequency") ==
        3.0);
  CHECK(optimizer_of({.optimizer = "Muon", .normuon = true})->defaults().get("normuon") == 1.0);
  CHECK_ERROR("but is 'SAM(Adma)'", recipe.set("optimizer", "SAM(Adma)"));
  CHECK_ERROR("SAM: rho must be a number", xg::optim::make("SAM", {xg::ones({1})}, {{"rho", "wide"}}));
}

TEST_CASE("a recipe's warm-up rises step by step, and its decay changes at the epoch's edge") {
  using test::distance;
  const Recipe exponential{.warmup_epochs = 2, .scheduler = "ExponLR", .gamma = 0.5};
  CHECK(distance(rates_of(exponential, 5), {0, 0.5, 1, 0.5, 0.25}) == 0);
  CHECK(distance(rates_of(exponential, 9, 2), {0, 0.25, 0.5, 0.75, 1, 1, 0.5, 0.5, 0.25}) == 0);
  CHECK(distance(rates_of({.warmup_epochs = 1, .scheduler = "StepLR", .step_size = 2}, 6), {0, 1, 1, 0.1, 0.1, 0.01}) <
        1e-15);
  CHECK(distance(rates_of({.warmup_epochs = 2, .warmup = "none"}, 2), {1, 1}) == 0);
  CHECK(distance(rates_of({.num_epochs = 2, .warmup_epochs = 1, .scheduler = "cosine"}, 6, 2), {0, 0.5, 1, 0.5, 0, 0}) <
        1e-15);
  CHECK(distance(rates_of({.num_epochs = 5, .warmup_epochs = 0.5, .scheduler = "warmup-stable-decay"}, 11, 2),
                 {0, 1, 1, 1, 1, 1, 1, 1, 1, 0.5, 0}) < 1e-15);
}

TEST_CASE("a recipe's OneCycle counts batches, and cycles what the optimizer has") {
  Recipe recipe{
      .num_epochs = 2, .warmup_epochs = 1, .scheduler = "OneCycle", .anneal_strategy = "linear", .silent = true};
  CHECK(test::distance(rates_of(recipe, 4, 2), {0.04, 1, 0.500002, 4e-6}) < 1e-15);
  CHECK_ERROR("needs loader_len", rates_of(recipe, 1));
  for (const auto& [name, option] : {std::pair("SGD", "momentum"), {"Adam", "beta1"}}) {
    recipe.optimizer = name;
    const auto optimizer = optimizer_of(recipe);
    recipe.load_scheduler(*optimizer, 2).step();
    CHECK(optimizer->param_groups()[0].get(option) == 0.85);
  }
  recipe.optimizer = "Adagrad";
  CHECK(rates_of(recipe, 2, 2)[1] == 1);
}

TEST_CASE("a recipe's mistakes are errors that give what is allowed") {
  CHECK_ERROR("optimizer must be one of AdaBelief, Adadelta", optimizer_of({.optimizer = "Adm"}));
  CHECK_ERROR("scheduler must be one of none, StepLR, ExponLR", rates_of({.scheduler = "Step"}, 1));
  CHECK_ERROR("beta1 must be in [0, 1), but is 1", optimizer_of({.beta1 = 1}));
  CHECK_ERROR("Cosine needs num_epochs", rates_of({.scheduler = "Cosine"}, 1));
  CHECK_ERROR("must not exceed num_epochs", rates_of({.num_epochs = 1, .warmup_epochs = 2}, 1));
  CHECK_ERROR("loader_len must be in", rates_of({}, 1, 0));
  CHECK_ERROR("no field 'rate'; the fields are optimizer, learning_rate", Recipe().set("rate", "1"));
}

TEST_CASE("a recipe reports from the main process, unless it is silent") {
  const std::string report = report_of({.optimizer = "adam", .learning_rate = 0.5, .momentum = 0.9});
  CHECK_THAT(report, ContainsSubstring("Loading optimizer: Adam, lr 0.5, which has no momentum"));
  CHECK_THAT(report, ContainsSubstring("stepped once a batch"));
  CHECK_THAT(report, ContainsSubstring("Loaded the scheduler successfully"));
  CHECK(report_of({.silent = true}).empty());
  xg::detail::process_place = {1, 2};
  CHECK(report_of({}).empty());
  xg::detail::process_place = {};
}

TEST_CASE("a recipe's JSON reads alike however it was saved") {
  const std::string clean = R"({"optimizer": "SGD", "learning_rate": 0.001, "num_epochs": 1000, "amsgrad": true})";
  std::string utf16 = "\xFF\xFE";
  for (const char c : clean) utf16 += {c, '\0'};
  for (const std::string& json : std::vector<std::string>{
           clean, "\xEF\xBB\xBF" + clean, utf16,
           "// a run\r\n{\r\n\"Optimizer\": \" sgd \",\r\n\"Learning Rate\": \"0,001\", \"eps\": null,\r\n"
           "\"num-epochs\": 1e3, /* on */ \"AMSGRAD\": \"Yes\",\r\n}\r\n"}) {
    const Recipe recipe = recipe_from(json);
    CHECK(recipe.optimizer == "SGD");
    CHECK(recipe.learning_rate == 0.001);
    CHECK(recipe.num_epochs == 1000);
    CHECK(recipe.amsgrad == true);
    CHECK_FALSE(recipe.eps.has_value());
  }
}

TEST_CASE("a bad JSON recipe is an error with its place, and changes nothing") {
  CHECK_ERROR("line 2, column 3: Recipe: there is no field 'rate'", recipe_from("{\"eps\": 1,\n  \"rate\": 1}"));
  CHECK_ERROR("line 2, column", recipe_from("{\"eps\": 1\n \"beta1\": 1}"));
  CHECK_ERROR("decimals or thousands", recipe_from(R"({"num_epochs": "1,000"})"));
  CHECK_ERROR("whole number, but is '2.5'", recipe_from(R"({"num_epochs": 2.5})"));
  CHECK_ERROR("must be a number, but is 'true'", recipe_from(R"({"eps": true})"));
  CHECK_ERROR("'EPS' is given twice", recipe_from(R"({"eps": 1, "EPS": 2})"));
  CHECK_ERROR("'eps' is given twice", recipe_from(R"({"eps": 1, "eps": 2})"));
  CHECK_ERROR("line 1, column 2: a recipe is flat", recipe_from(R"({"beta1": [0.9]})"));
  CHECK_ERROR("nested over the limit", recipe_from("{\"beta1\": " + std::string(100000, '[')));
  CHECK_ERROR("a JSON object", recipe_from("[1]"));
  CHECK_ERROR("line 1", recipe_from(""));
  Recipe recipe;
  CHECK_ERROR("eps must be in", recipe.read_json(RecipeFile(R"({"optimizer": "SGD", "eps": -1})").path));
  CHECK(recipe.optimizer == "AdamW");
}

TEST_CASE("a recipe's flags override its file, and leave a program's own") {
  const RecipeFile file(R"({"optimizer": "Lion", "learning_rate": 0.5, "beta1": 0.25})");
  Recipe recipe{.num_epochs = 3};
  const std::vector<std::string> others =
      recipe.read_known_flags({"data.csv", "--learning-rate=1e-2", "--target", "y", "--recipe", file.path, "--amsgrad",
                               "--cycle_momentum", "false", "--help"});
  CHECK(others == std::vector<std::string>{"data.csv", "--target", "y", "--help"});
  CHECK(recipe.optimizer == "Lion");
  CHECK(recipe.learning_rate == 0.01);
  CHECK(recipe.num_epochs == 3);
  CHECK(recipe.amsgrad == true);
  CHECK_FALSE(recipe.cycle_momentum);
  CHECK_THAT(recipe.flags_help(), ContainsSubstring("--learning_rate"));
  CHECK_THAT(recipe.flags_help(), ContainsSubstring("[0.25]"));

  const std::array misspelt = {"train", "--optimizer", "SGD", "--rate", "1"};
  CHECK_ERROR("no flag '--rate'; the flags are --recipe, --optimizer", recipe.read_flags(5, misspelt.data()));
  CHECK(recipe.optimizer == "Lion");
  recipe.read_flags(3, misspelt.data());
  CHECK(recipe.optimizer == "SGD");
  CHECK_ERROR("--eps", recipe.read_known_flags({"--eps"}));
  CHECK_ERROR("eps must be in [0, inf), but is -1", recipe.read_known_flags({"--eps", "-1"}));
}
