#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace CLI {
class App;
}

namespace example {

/// The command line of an example. It keeps CLI11, which is slow to compile, in one file.
class Flags {
 public:
  using Variable =
      std::variant<bool*, int*, std::int64_t*, double*, std::string*, std::vector<std::string>*, std::vector<double>*>;

  explicit Flags(const std::string& description);
  Flags(const Flags&) = delete;
  Flags& operator=(const Flags&) = delete;
  ~Flags();

  /// Binds `--name`, or a positional `NAME`, to a variable, whose present value is the default. A `bool` is a switch.
  void add(const std::string& name, Variable variable, const std::string& help);
  /// The same for an argument that must be given.
  void require(const std::string& name, Variable variable, const std::string& help);
  /// Fills the variables. On `--help` or a mistake it prints and exits.
  void parse(int argc, char** argv);
  /// The same for the arguments that another parser has left, whose own help is `footer`.
  void parse(const std::vector<std::string>& arguments, const std::string& footer);

 private:
  std::unique_ptr<CLI::App> app_;
};

/// Prints an error that reached `main`, and returns the exit status.
int report(const std::exception& error);

}  // namespace example
