#include <algorithm>
#include <filesystem>
#include <map>
#include <xgrad/io/internal/formats/formats.hpp>
#include <xgrad/io/internal/text.hpp>

// A Hugging Face folder. Its weights are one file, or several with an index whose "weight_map" gives each key's file.

namespace xgrad::detail {
namespace {

namespace fs = std::filesystem;

/// The name alone must stay within the folder. Links are followed, as Hugging Face's cache is made of them.
std::string shard_path(const fs::path& folder, const std::string& name) {
  const fs::path relative(name);
  const bool climbs = std::find(relative.begin(), relative.end(), "..") != relative.end();
  if (relative.is_absolute() || climbs || name.find_first_of(std::string_view("\\\0", 2)) != std::string::npos) {
    fail("the shard {} is outside the index's folder", excerpt(name));
  }
  std::error_code ignored;
  if (!fs::exists(folder / relative, ignored)) fail("the shard {} is missing", excerpt(name));
  if (!fs::is_regular_file(folder / relative, ignored)) fail("the shard {} is not a file", excerpt(name));
  return folder / relative;
}

}  // namespace

std::string weights_in(const std::string& folder) {
  for (const char* name : {"model.safetensors", "pytorch_model.bin", "diffusion_pytorch_model.safetensors"}) {
    for (const char* suffix : {"", ".index.json"}) {
      const fs::path path = fs::path(folder) / (std::string(name) + suffix);
      if (std::error_code ignored; fs::exists(fs::symlink_status(path, ignored))) return path;
    }
  }
  if (std::error_code ignored; fs::exists(fs::path(folder) / "adapter_config.json", ignored))
    fail("it holds an adapter and no model; load it with train::load_lora");
  fail("it is a folder with no model.safetensors or pytorch_model.bin, and no .index.json of either");
}

State read_shards(const State& weight_map, const std::string& folder,
                  const std::function<State(const std::string& path)>& read) {
  if (!weight_map.is_dict()) fail("its weight_map is a {}, and not a dict", weight_map.kind());
  // Every file is looked for before the first is read.
  std::map<std::string, std::string> paths;
  for (const auto& [key, name] : weight_map.items()) {
    if (name.kind() != State::Kind::string) fail("its weight_map names no file for {}", excerpt(key.string()));
    if (!paths.contains(name.string())) paths[name.string()] = shard_path(folder, name.string());
  }
  State weights = State::dict();
  for (const auto& file : paths) {
    const std::string& name = file.first;
    const State shard = in_context("the shard " + excerpt(name), [&] { return read(file.second); });
    if (!shard.is_dict()) fail("the shard {} holds a {}, and not a dict", excerpt(name), shard.kind());
    for (const auto& [key, value] : shard.items()) {
      // As in transformers, what the index leaves out is loaded too. Where two shards have a key, the index decides.
      if (weight_map.contains(key) ? weight_map[key].string() == name : !weights.contains(key)) weights[key] = value;
    }
  }
  for (const auto& [key, name] : weight_map.items()) {
    if (!weights.contains(key)) fail("the shard {} lacks {}", excerpt(name.string()), excerpt(key.string()));
  }
  return weights;
}

}  // namespace xgrad::detail
