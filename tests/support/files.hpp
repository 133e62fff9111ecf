#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "support/check.hpp"

namespace test {

/// A new folder, which is removed at the end of the scope.
class Folder {
 public:
  Folder() : path_(std::filesystem::temp_directory_path() / "xgrad-test-XXXXXX") { REQUIRE(::mkdtemp(path_.data())); }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }
  std::int64_t files() const { return std::distance(std::filesystem::directory_iterator(path_), {}); }

 private:
  std::string path_;
};

inline std::string read_file(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

inline void write_file(const std::string& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

/// The interpreter that `variable` names, or else XGRAD_PYTHON. Without one it is null, and CTest reports a skip.
inline const char* python(const char* variable = "XGRAD_PYTHON") {
  for (const char* name : {variable, "XGRAD_PYTHON"}) {
    if (const char* path = std::getenv(name); path != nullptr && *path != '\0') return path;
  }
  WARN("test skipped: set " << variable << " to a Python that has the programs to compare with");
  return nullptr;
}

/// Runs a script under tests/, which must succeed, and returns what it prints.
inline std::string run_python(const char* interpreter, const std::string& script,
                              const std::vector<std::string>& arguments) {
  const Folder folder;
  std::string command = "'" + std::string(interpreter) + "' '" XGRAD_TEST_DIR "/" + script + "'";
  for (const std::string& argument : arguments) command += " '" + argument + "'";
  const int status = std::system((command + " >'" + folder / "out" + "' 2>'" + folder / "err" + "'").c_str());
  INFO(command << '\n' << read_file(folder / "err"));
  REQUIRE(status == 0);
  return read_file(folder / "out");
}

/// Whether two states have the same structure and values, and tensors of the same bits.
inline bool same_state(const xg::State& a, const xg::State& b) {
  using Kind = xg::State::Kind;
  if (a.kind() != b.kind()) return false;
  if (a.is_tensor()) return same_bits(a.tensor(), b.tensor());
  if (a.kind() == Kind::boolean) return a.boolean() == b.boolean();
  if (a.kind() == Kind::integer) return a.integer() == b.integer();
  if (a.kind() == Kind::real) return a.real() == b.real();
  if (a.kind() == Kind::string) return a.string() == b.string();
  bool same = a.is_none() || a.size() == b.size();
  for (std::size_t i = 0; a.is_sequence() && i < a.size(); ++i) same = same && same_state(a[i], b[i]);
  if (!a.is_dict()) return same;
  for (const auto& [key, value] : a.items()) same = same && b.contains(key) && same_state(value, b[key]);
  return same;
}

}  // namespace test
