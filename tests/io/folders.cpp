// What a published model comes in: JSON, shards with an index, and PyTorch's formats from before 1.6.

#include <cmath>

#include "fuzz/parsers.hpp"
#include "support/files.hpp"

namespace {

namespace fs = std::filesystem;
namespace io = xg::io;
using test::same_state;
using xg::State;

State from_text(const std::string& text) {
  std::istringstream in(text);
  return io::load(in);
}

std::string as_json(const State& state) {
  std::ostringstream out;
  io::save(out, state, {.format = io::Format::json});
  return out.str();
}

std::string as_utf16(const std::string& ascii, bool big_endian) {
  std::string bytes;
  for (const char c : ascii) bytes += big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  return bytes;
}

}  // namespace

TEST_CASE("JSON is read as people and editors save it") {
  const State expected{{"url", "http://a/*b*/,]NaN\""}, {"sizes", State::list({1, -2.5, State(), true})}};
  const std::string plain = R"({"url": "http://a/*b*/,]NaN\"", "sizes": [1, -25e-1, null, true]})";
  const std::string edited =
      "// null, \"NaN\r\n{\r\n\t\"url\": \"http:\\/\\/a/*b*/,]NaN\\\"\", /* ,} */\r\n"
      "\"sizes\": [1, -2.5, null, true, // last\r\n],\r\n}\r\n\r\n";
  for (const std::string& text : {plain, edited, "\r\n\r\n" + plain, "\n\n\n" + plain}) {
    for (const std::string& bytes : {text, "\xEF\xBB\xBF" + text, "\xFF\xFE" + as_utf16(text, false),
                                     "\xFE\xFF" + as_utf16(text, true), as_utf16(text, false)}) {
      CHECK(same_state(from_text(bytes), expected));
    }
  }
  CHECK(from_text("[\"gr\xF6\\u00dfe\"]")[0].string() == "größe");
  const State numbers = from_text("[NaN, null, -Infinity, 1.0, 9223372036854775808, 1000000000000000019884624838656]");
  CHECK(std::isnan(numbers[0].real()));
  CHECK(numbers[1].is_none());
  CHECK(numbers[2].real() == -INFINITY);
  CHECK(numbers[3].kind() == State::Kind::real);
  CHECK(numbers[4].string() == "9223372036854775808");
  CHECK(numbers[5].string() == "1000000000000000019884624838656");
  const State ordered = from_text(R"({"b": 1, "a": 2})");
  CHECK(ordered.items()[0].key.string() == "b");
}

TEST_CASE("faulty JSON is an error that says where") {
  CHECK_ERROR("line 3, column", from_text("{\n \"a\": 1\n \"b\": 2}"));
  CHECK_ERROR("in '\"a\": True}'", from_text("{\n \"a\": True}"));
  CHECK_ERROR("expected integer, but found string '16'", from_text(R"(["16"])")[0].integer());
  CHECK_ERROR("the key 'a' is given twice", from_text(R"({"b": {"a": 1, "a": 2}})"));
  for (const char* text : {"[,]", "[1,,]", "{'a': 1}", "[1] [2]", "[1", "[\"a", "[1] /* a", "[1e999]", "[0,5.]"}) {
    CHECK_ERROR("not valid JSON at line 1", from_text(text));
  }
  CHECK_ERROR("limit of 200 levels", from_text(std::string(100000, '[')));
}

TEST_CASE("JSON is written as Python writes it") {
  const State state{{"a\"\n", State::tuple({1, 1.0, 0.1, INFINITY})}, {"b", State::dict()}, {"c", State()}};
  CHECK(as_json(state) ==
        "{\n  \"a\\\"\\n\": [\n    1,\n    1.0,\n    0.1,\n    Infinity\n  ],\n  \"b\": {},\n  \"c\": null\n}\n");
  CHECK_NOTHROW(fuzz::json(as_json(state)));
  CHECK_ERROR("no tensors", as_json({{"a", xg::ones({1})}}));
  CHECK_ERROR("only names as keys", as_json({{1, 1}}));
  CHECK_ERROR("not UTF-8", as_json({{"a", "\xFF"}}));
  CHECK_ERROR("a dict or a list", as_json(1));
}

TEST_CASE("an index joins its shards, and names one that is wrong") {
  const test::Folder root;
  const std::string folder = root / "model";
  fs::create_directories(folder + "/sub");
  io::save(folder + "/1.safetensors", {{"a", xg::ones({2})}, {"b", xg::zeros({1})}});
  io::save(root / "blob.bin", {{"b", xg::ones({3})}});
  fs::create_symlink("../../blob.bin", folder + "/sub/2.bin");  // as in Hugging Face's cache
  const std::string index = folder + "/model.safetensors.index.json";
  const auto load_with = [&](const State& file) {
    io::save(index, {{"metadata", State::dict()}, {"weight_map", {{"a", "1.safetensors"}, {"b", file}}}});
    return io::load(index);
  };
  const State expected{{"a", xg::ones({2})}, {"b", xg::ones({3})}};
  CHECK(same_state(load_with("sub/2.bin"), expected));
  CHECK(same_state(io::load(folder), expected));

  CHECK_ERROR("the shard '2.safetensors' is missing", load_with("2.safetensors"));
  for (const std::string& name : {std::string("../blob.bin"), std::string("sub/../../blob.bin"), root / "blob.bin"}) {
    CHECK_ERROR("blob.bin' is outside", load_with(name));
  }
  CHECK_ERROR("'sub' is not a file", load_with("sub"));
  CHECK_ERROR("names no file for 'b'", load_with(2));
  CHECK_ERROR("'model.safetensors.index.json' lacks 'b'", load_with("model.safetensors.index.json"));
  test::write_file(folder + "/3.bin", "version https://git-lfs.github.com/spec/v1\n");
  CHECK_ERROR("the shard '3.bin': it is a Git LFS pointer", load_with("3.bin"));
  io::save(index, {{"weightmap", State::dict()}});
  CHECK_ERROR("no 'weight_map'", io::load(folder));
  CHECK(io::load(XGRAD_TEST_DIR "/io/reference/edited.json").contains("float32"));
  CHECK_ERROR("a folder with no model.safetensors", io::load(root.path()));
}

TEST_CASE("PyTorch's formats from before 1.6") {
  // The values of reference/legacy.py.
  const std::string samples = XGRAD_TEST_DIR "/io/reference/";
  CHECK(same_state(io::load(samples + "state.pth"), io::load(samples + "state.pt")));
  const xg::Tensor base = xg::arange(12.0);
  const State early{
      {"weight", base.view({3, 4})}, {"transposed", base.view({3, 4}).t()}, {"part", base.narrow(0, 5, 3)}};
  for (const char* name : {"python2.pth", "tar.pth"}) {
    const State state = io::load(samples + name);
    CHECK(same_state(state, early));
    CHECK(state["weight"].tensor().requires_grad());
    CHECK(state["part"].tensor().data_ptr<float>() == state["transposed"].tensor().data_ptr<float>() + 5);
  }
  CHECK_ERROR("whole pickled model", io::load(samples + "whole_model.pth"));
  CHECK_ERROR("skip_unknown", io::load(samples + "foreign.pth"));
  const State foreign = io::load(samples + "foreign.pth", {.skip_unknown = true});
  CHECK(same_state(
      foreign,
      {{"complex", State()}, {"uint16", xg::full({2}, 60000, {.dtype = xg::int32})}, {"last", xg::ones({2})}}));

  for (const char* name : {"state.pth", "python2.pth", "tar.pth"}) {
    const std::string whole = test::read_file(samples + name);
    CHECK_NOTHROW(fuzz::pth(whole));
    for (std::size_t size = 1; size <= whole.find_last_not_of('\0'); size += 7) {
      REQUIRE(test::error_of([&] { from_text(whole.substr(0, size)); }) != "no error");
    }
  }
}
