#pragma once

#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <xgrad/io/internal/formats/pytorch_reader.hpp>
#include <xgrad/io/io.hpp>

// Each function gives any bytes to one parser, and uses what comes back. It may throw `xgrad::Error`, and nothing else.

namespace fuzz {

namespace xg = xgrad;

/// Writing a state reads all the memory that its tensors reach, and what we write we must be able to read.
inline void use(const xg::State& state) {
  std::stringstream file;
  xg::io::save(file, state);
  try {
    if (xg::io::load(file).kind() != state.kind()) std::abort();
  } catch (const xg::Error&) {
    std::abort();
  }
}

inline void pickle(const std::string& bytes) {
  std::istringstream storage(std::string(48, '\1'));  // the size of each storage in the seeds
  const auto open = [&](const std::string& /*key*/) {
    return std::make_unique<xg::detail::InputFile>(storage.seekg(0));
  };
  use(xg::detail::build_state(xg::detail::pickle::Graph(bytes), {.open = open, .big_endian = bytes.size() % 2 == 0},
                              {.skip_unknown = bytes.size() % 3 == 0}));
}

/// Both of PyTorch's formats from before 1.6.
inline void pth(const std::string& bytes) {
  std::istringstream in(bytes);
  xg::detail::InputFile input(in);
  const auto read = bytes.starts_with('\x80') ? xg::detail::read_legacy_pytorch : xg::detail::read_tar_pytorch;
  use(read(input, {.skip_unknown = bytes.size() % 3 == 0}));
}

/// JSON, which must come back the same once it is written. An index also goes to the reader of shards.
inline void json(const std::string& bytes) {
  const auto read = [](const std::string& text) {
    std::istringstream in(text);
    xg::detail::InputFile input(in);
    return xg::detail::read_json(input);
  };
  const auto text_of = [](const xg::State& state) {
    std::ostringstream out;
    xg::detail::write_json(out, state);
    return out.str();
  };
  const xg::State state = read(bytes);
  const std::string written = text_of(state);
  try {
    if (text_of(read(written)) != written) std::abort();
  } catch (const xg::Error&) {
    std::abort();
  }
  if (!state.is_dict() || !state.contains("weight_map")) return;
  const std::string folder = XGRAD_TEST_DIR "/io/reference/";
  use(xg::detail::read_shards(state["weight_map"], folder, [&](const std::string& path) {
    if (!std::filesystem::path(path).lexically_normal().string().starts_with(
            std::filesystem::path(folder).lexically_normal().string())) {
      std::abort();
    }
    return xg::State{{"float32", xg::State::list()}, {"dtypes", 1}};
  }));
}

inline void npy(const std::string& bytes) {
  std::istringstream in(bytes);
  xg::detail::InputFile input(in);
  use(xg::detail::read_npy(input));
}

inline void safetensors(const std::string& bytes) {
  std::istringstream in(bytes);
  xg::detail::InputFile input(in);
  use(xg::detail::read_safetensors(input, {.metadata = true, .skip_unknown = bytes.size() % 2 == 0}));
}

inline void idx(const std::string& bytes) {
  std::istringstream in(bytes);
  use(xg::io::read_idx(in));
}

inline void csv(const std::string& bytes) {
  xg::io::CsvOptions options;
  if (bytes.size() % 5 == 0) options.header_line = bytes.size() % 3;
  if (bytes.size() % 7 == 0) options.skipfooter = bytes.size() % 3;
  if (bytes.size() % 13 == 0) options.skip_rows_after_header = bytes.size() % 3;
  options.row_names = bytes.size() % 17 == 0;
  std::istringstream in(bytes);
  const xg::io::Table table = xg::io::read_csv(in, options);
  for (const std::string& column : table.columns()) {
    const auto dtype = bytes.size() % 4 == 0 ? xg::int32 : xg::float32;
    const xg::Tensor values = table.is_numeric(column) && bytes.size() % 11 != 0
                                  ? table.numbers(column, {.dtype = dtype, .missing = 0})
                                  : table.classes(column, {.missing = "", .exact = true}).indices;
    if (values.numel() != table.size()) std::abort();
  }
}

}  // namespace fuzz
