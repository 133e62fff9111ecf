#include "flags.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdlib>
#include <iostream>

namespace example {

Flags::Flags(const std::string& description) : app_(std::make_unique<CLI::App>(description)) {}
Flags::~Flags() = default;

void Flags::add(const std::string& name, Variable variable, const std::string& help) {
  std::visit(
      [&]<class T>(T* value) {
        if constexpr (std::is_same_v<T, bool>) {
          app_->add_flag(name, *value, help);
        } else if constexpr (std::is_same_v<T, std::vector<std::string>> || std::is_same_v<T, std::vector<double>>) {
          app_->add_option(name, *value, help);
        } else {
          app_->add_option(name, *value, help)->capture_default_str();
        }
      },
      variable);
}

void Flags::require(const std::string& name, Variable variable, const std::string& help) {
  add(name, variable, help);
  app_->get_option(name)->required();
}

void Flags::parse(int argc, char** argv) { parse({argv + 1, argv + argc}, ""); }

void Flags::parse(const std::vector<std::string>& arguments, const std::string& footer) {
  app_->footer(footer);
  try {
    app_->parse(std::vector(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::ParseError& error) {
    std::exit(app_->exit(error));
  }
}

int report(const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return EXIT_FAILURE;
}

}  // namespace example
