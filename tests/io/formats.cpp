#include <sys/stat.h>

#include <random>
#include <thread>

#include "fuzz/parsers.hpp"
#include "support/files.hpp"

namespace io = xg::io;
using namespace std::string_literals;
using test::same_bits;
using test::same_state;
using xg::State;
using xg::Tensor;

namespace {

const std::string samples = XGRAD_TEST_DIR "/io/reference/";

// The same values as in reference/samples.py.

Tensor counting(xg::DType dtype) { return xg::arange(6).reshape({2, 3}).to(dtype); }

State of_each_dtype(bool with_bfloat16 = true) {
  State state = State::dict();
  for (const xg::DType dtype :
       {xg::boolean, xg::uint8, xg::int32, xg::int64, xg::float16, xg::bfloat16, xg::float32, xg::float64}) {
    if (with_bfloat16 || dtype != xg::bfloat16)
      state[dtype == xg::boolean ? "bool" : to_string(dtype)] = counting(dtype);
  }
  state["scalar"] = xg::tensor(2.5);
  state["empty"] = xg::zeros({0, 3});
  return state;
}

State views() {
  const Tensor base = xg::arange(12.0).reshape({3, 4});
  return {{"base", base},
          {"transposed", base.t()},
          {"corner", Tensor(base[{{1, {}}, {{}, {}, 2}}])},
          {"expanded", base[0].expand({2, 4})}};
}

State plain() {
  return {{"none", State()},
          {"flag", true},
          {"integers", State::list({0, 255, 256, -1, std::int64_t{1} << 31, INT64_MIN, INT64_MAX})},
          {"pair", State::tuple({0.9, -1e-300})},
          {"text", "größe"},
          {0, State::dict()},
          {"0", State::list()}};
}

State everything() { return {{"dtypes", of_each_dtype()}, {"views", views()}, {"plain", plain()}}; }

State with_metadata() {
  State state = of_each_dtype();
  state["__metadata__"] = {{"format", "pt"}};
  return state;
}

std::string saved(const State& state, const io::SaveOptions& options = {}) {
  std::ostringstream out;
  io::save(out, state, options);
  return out.str();
}

State loaded(const std::string& bytes) {
  std::istringstream in(bytes);
  return io::load(in);
}

std::string length_of(const std::string& text) {
  std::string bytes;
  for (int i = 0; i < 8; ++i) bytes += static_cast<char>(text.size() >> (8 * i));
  return bytes;
}

std::string npy_file(const std::string& header, const std::string& elements = "") {
  return "\x93NUMPY\x01\x00"s + length_of(header).substr(0, 2) + header + elements;
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

void check_shared(const State& state) {
  CHECK(same_state(state, views()));
  CHECK(state["transposed"].tensor().strides() == xg::Shape{1, 4});
  state["base"].tensor().fill_(7);
  for (const auto& item : state.items()) CHECK((item.value.tensor() == 7).all().item<bool>());
}

void check_foreign_values(const std::string& folder) {
  const auto uint8s = [](const std::vector<std::uint8_t>& bytes) { return xg::from_vector(bytes); };
  const State expected = {
      {"integers", State::list({"9223372036854775808", "18446744073709551615", "-9223372036854775809",
                                "-2361183241434822606848", std::int64_t{1} << 31, -5})},
      {"keys",
       {{"(1, 'a')", 0},
        {"(2,)", 1},
        {"0.5", 2},
        {"3.0", 3},
        {"<key 4>", 4},
        {"None", 5},
        {"True", 6},
        {"18446744073709551616", 7},
        {"torch.float32", 8},
        {"<key 9>", 9}}},
      {"bytearrays", State::list({uint8s({0, 255}), uint8s({})})},
      {"set", State::list({7})},
      {"flags", State::tuple({true, false})},
      {"complex", State::tuple({1.0, 2.0})},
      {"constants", State::list({"torch.complex64", "torch.strided", "torch.per_tensor_affine"})},
      {"storage", xg::ones({48}, {.dtype = xg::uint8})},
      {"xla", xg::ones({12})},
      {"old xla", xg::ones({12}, {.dtype = xg::bfloat16})},
      {"last", xg::ones({12})}};
  for (const char* name : {"foreign1.pt", "foreign2.pt", "foreign3.pt", "foreign4.pt"}) {
    INFO(name);
    // The first entry to be refused comes after all those that have a stand-in.
    CHECK_ERROR("at ['unknown']['path']: it holds the Python object", io::load(folder + name));
    CHECK_ERROR("set skip_unknown", io::load(folder + name));
    const State state = io::load(folder + name, {.skip_unknown = true});
    for (const auto& item : expected.items()) {
      INFO(to_string(item.key));
      CHECK(same_state(state[item.key], item.value));
    }
    CHECK(state["xla"].tensor().requires_grad());
    CHECK(state["version"].string().starts_with("2."));
    CHECK(state["generator"]["state"]["state"].string() == "35399562948360463058890781895381311971");
    CHECK(state["unknown"].size() == 20);
    for (const auto& item : state["unknown"].items()) {
      INFO(to_string(item.key));
      CHECK(same_state(item.value, item.key == "cycle" ? State::list({State()}) : State()));
    }
  }
  for (const std::string name : {"foreign.npz", "foreign.safetensors"}) {
    CHECK_ERROR("set skip_unknown", io::load(folder + name));
    const State state = io::load(folder + name, {.skip_unknown = true});
    CHECK(same_bits(state["last"].tensor(), counting(name.ends_with("npz") ? xg::float32 : xg::boolean)));
    for (const auto& item : state.items()) CHECK(item.value.is_none() == !(item.key == "last"));
  }
  // Where nothing would be left, the option is of no help.
  CHECK_ERROR("whole pickled model", io::load(folder + "whole_model.pt", {.skip_unknown = true}));
  CHECK_ERROR("dtype '<U1'", io::load(folder + "strings.npy", {.skip_unknown = true}));
}

void check_samples(const std::string& folder) {
  check_foreign_values(folder);
  const State state = io::load(folder + "state.pt");
  CHECK(same_state(state, everything()));
  check_shared(state["views"]);
  CHECK(same_bits(io::load(folder + "big_endian_gpu.pt").tensor(), counting(xg::float32)));
  for (const char* name : {"exotic2.pt", "exotic5.pt"}) {
    const State exotic = io::load(folder + name);
    const State expected = {{"parameter", xg::ones({12})},
                            {"tagged", xg::ones({12})},
                            {"int8", xg::full({48}, -3, {.dtype = xg::int32})},
                            {"int16", xg::full({24}, -300, {.dtype = xg::int32})},
                            {"uint16", xg::full({24}, 60000, {.dtype = xg::int32})},
                            {"ordered", {{"b", 1}, {"a", 2}}},
                            {"default", {{3, 4}}},
                            {"counter", {{30, 2}}},
                            {"set", State::list({7})},
                            {"size", State::tuple({2, 3})},
                            {"dtype", "torch.float16"},
                            {"device", "cuda:1"},
                            {"version", "2.0"},
                            {"bytes", xg::tensor({0, 255}, {.dtype = xg::uint8})},
                            {"accuracy", 0.75},
                            {"array", counting(xg::int64)},
                            {"views", views()},
                            {"plain", plain()}};
    for (const auto& item : expected.items()) {
      INFO(name << ' ' << to_string(item.key));
      CHECK(same_state(exotic[item.key], item.value));
    }
    CHECK(exotic["parameter"].tensor().requires_grad());
    CHECK(exotic["ordered"].items()[0].key == "b");
  }

  CHECK(same_state(io::load(folder + "dtypes.safetensors"), of_each_dtype()));
  CHECK(same_state(io::load(folder + "dtypes.safetensors", {.metadata = true}), with_metadata()));
  CHECK(same_state(io::load(folder + "dtypes.npz"), of_each_dtype(false)));
  CHECK(same_state(io::load(folder + "compressed.npz"), of_each_dtype(false)));
  CHECK(same_bits(io::load(folder + "float32.npy").tensor(), counting(xg::float32)));
  CHECK(same_bits(io::load(folder + "version3.npy").tensor(), counting(xg::float64)));
  CHECK(same_bits(io::load(folder + "fortran_big_endian.npy").tensor(),
                  xg::arange(-12, 12).reshape({2, 3, 4}).to(xg::int32)));

  CHECK_ERROR("whole pickled model ('torch.nn.modules.linear.Linear')", io::load(folder + "whole_model.pt"));
  CHECK_ERROR("torch.save(model.state_dict(), path)", io::load(folder + "whole_model.pt"));
  CHECK_ERROR("at ['run'][0]: it holds the Python object 'argparse.Namespace'", io::load(folder + "namespace.pt"));
  CHECK(same_bits(io::load(folder + "legacy.pt").tensor(), xg::ones({1})));
  CHECK_ERROR("TorchScript or LibTorch", io::load(folder + "script.pt"));
  CHECK_ERROR("to_dense()", io::load(folder + "sparse.pt"));
  CHECK_ERROR("ComplexFloatStorage", io::load(folder + "complex.pt"));
  CHECK_ERROR("dtype '<U1'", io::load(folder + "strings.npy"));
  CHECK_ERROR("structured array", io::load(folder + "records.npy"));
}

/// Can be read and written, but cannot seek.
class Pipe : public std::stringbuf {
  pos_type seekoff(off_type /*by*/, std::ios::seekdir /*from*/, std::ios::openmode /*which*/) override { return -1; }
  pos_type seekpos(pos_type /*to*/, std::ios::openmode /*which*/) override { return -1; }
};

}  // namespace

TEST_CASE("files that PyTorch, NumPy and safetensors wrote load, or say what they are") { check_samples(samples); }

TEST_CASE("PyTorch, NumPy and safetensors read our files, and we read theirs") {
  const char* python = test::python();
  if (python == nullptr) return;
  const test::Folder folder;
  io::save(folder / "state.pt", everything());
  io::save(folder / "dtypes.safetensors", with_metadata());
  io::save(folder / "no_metadata.safetensors", of_each_dtype());
  io::save(folder / "dtypes.npz", of_each_dtype(false));
  io::save(folder / "compressed.npz", of_each_dtype(false), {.compress = true});
  io::save(folder / "transposed.npy", views()["transposed"]);
  io::save(folder / "nothing.npz", State::dict());
  test::run_python(python, "io/reference/samples.py", {"check,write", folder.path()});
  check_samples(folder / "");
}

TEST_CASE("every format returns what it was given, through files and streams") {
  const test::Folder folder;
  const std::vector<std::tuple<std::string, io::Format, State>> cases{
      {"a.pt", io::Format::pytorch, everything()},
      {"b.PTH", io::Format::pytorch, xg::randn({300, 400})},
      {"c.safetensors", io::Format::safetensors, of_each_dtype()},
      {"d.safetensors", io::Format::safetensors, views()},
      {"e.safetensors", io::Format::safetensors, State::dict()},
      {"f.npz", io::Format::npz, views()},
      {"g.npz", io::Format::npz, State::dict()},
      {"h.npz", io::Format::npz, {{"a/größe", xg::ones({1})}, {"", xg::ones({2})}}},
      {"i.npy", io::Format::npy, xg::randn({300, 400}).t()}};
  for (const auto& [name, format, state] : cases) {
    INFO(name);
    io::save(folder / name, state);
    CHECK(same_state(io::load(folder / name), state));
    CHECK(saved(state, {.format = format}) == test::read_file(folder / name));

    Pipe pipe;
    std::iostream unseekable(&pipe);
    io::save(unseekable, state, {.format = format});
    CHECK(same_state(io::load(unseekable), state));

    test::write_file(folder / "log", "before");
    std::ofstream appending(folder / "log", std::ios::app);
    io::save(appending, state, {.format = format});
    std::ifstream in(folder / "log");
    CHECK(same_state(io::load(in.ignore(6)), state));
  }
  CHECK(folder.files() == std::ssize(cases) + 1);

  std::stringstream several;
  for (int i = 1; i <= 2; ++i) io::save(several, xg::ones({i}), {.format = io::Format::npy});
  for (int i = 1; i <= 2; ++i) CHECK(io::load(several).tensor().numel() == i);
}

TEST_CASE("a PyTorch file keeps sharing and requires_grad, and leaves out what no tensor reaches") {
  check_shared(loaded(saved(views())));
  CHECK(loaded(saved(xg::ones({2}, {.requires_grad = true}))).tensor().requires_grad());
  const Tensor large = xg::randn({1000, 100});
  for (const State& part : {State(large[5]), State(large.select(1, 3)), State::list({large[6], large[5]})}) {
    CHECK(saved(part).size() < 6000);
    CHECK(same_state(loaded(saved(part)), part));
  }
  const State zeros = {{"zeros", xg::zeros({10000})}};
  CHECK(saved(zeros, {.format = io::Format::npz, .compress = true}).size() < 1000);
}

TEST_CASE("a large file takes no more room than its size") {
  const test::Folder folder;
  const Tensor large = xg::arange(1'200'000);
  for (const char* name : {"a.pt", "a.npy"}) {
    io::save(folder / name, large);
    CHECK(same_bits(io::load(folder / name).tensor(), large));
    struct stat file {};
    REQUIRE(::stat((folder / name).c_str(), &file) == 0);
    CHECK(file.st_blocks * 512 < 2 * file.st_size);
  }
}

TEST_CASE("more storages than a plain zip archive can list") {
  State many = State::list();
  for (int i = 0; i < 66000; ++i) many.elements().emplace_back(xg::full({}, i));
  const State back = loaded(saved(many));
  CHECK(back.size() == many.size());
  CHECK(back[65999].integer() == 65999);
}

TEST_CASE("a save that is refused leaves the old file") {
  const test::Folder folder;
  for (const char* name : {"a.pt", "a.npy", "a.npz", "a.safetensors"}) test::write_file(folder / name, "old");
  State deep;
  for (int i = 0; i < 200; ++i) deep = State::list({deep});
  CHECK(same_state(loaded(saved(deep[0])), deep[0]));
  CHECK_ERROR("limit of 200 levels", io::save(folder / "a.pt", deep));
  CHECK_ERROR("'\\xff' is not UTF-8", io::save(folder / "a.pt", "\xff"));
  CHECK_ERROR("only .npz can be compressed", io::save(folder / "a.pt", 1, {.compress = true}));
  CHECK_ERROR("one tensor, not a dict", io::save(folder / "a.npy", views()));
  CHECK_ERROR("'bfloat16': NumPy has no bfloat16", io::save(folder / "a.npz", of_each_dtype()));
  CHECK_ERROR("'dtypes' is a dict", io::save(folder / "a.safetensors", everything()));
  CHECK_ERROR("only names as keys, not 0", io::save(folder / "a.safetensors", {{0, xg::ones({1})}}));
  CHECK_ERROR("__metadata__", io::save(folder / "a.safetensors", {{"__metadata__", {{"epoch", 3}}}}));
  CHECK_ERROR("the extension names no format", io::save(folder / "a.txt", 1));
  CHECK_ERROR("No such file or directory", io::save(folder / "absent/a.pt", 1));
  CHECK_ERROR("a folder", io::save(folder.path(), 1, {.format = io::Format::pytorch}));
  for (const char* name : {"a.pt", "a.npy", "a.npz", "a.safetensors"}) CHECK(test::read_file(folder / name) == "old");
  CHECK(folder.files() == 4);
  std::ofstream closed;
  CHECK_ERROR("cannot write", io::save(closed, 1));
}

TEST_CASE("a save goes through a link or a pipe, keeps permissions, and takes turns with another") {
  namespace fs = std::filesystem;
  const test::Folder folder;
  fs::create_symlink("real.pt", folder / "link.pt");
  io::save(folder / "link.pt", 1);
  fs::permissions(folder / "real.pt", fs::perms::owner_read | fs::perms::owner_write);
  io::save(folder / "link.pt", 2, {.durable = false});
  CHECK(io::load(folder / "real.pt").integer() == 2);
  CHECK(fs::status(folder / "real.pt").permissions() == (fs::perms::owner_read | fs::perms::owner_write));

  REQUIRE(::mkfifo((folder / "pipe.pt").c_str(), 0600) == 0);
  std::thread writer([&] { io::save(folder / "pipe.pt", 3); });
  CHECK(io::load(folder / "pipe.pt").integer() == 3);
  writer.join();

  const auto save_often = [&](int value) {
    for (int i = 0; i < 10; ++i) io::save(folder / "real.pt", xg::full({50000 * value}, value));
  };
  std::thread other(save_often, 1);
  save_often(2);
  other.join();
  const Tensor last = io::load(folder / "real.pt").tensor();
  CHECK((last == last.numel() / 50000).all().item<bool>());
  CHECK(folder.files() == 3);
}

TEST_CASE("a save takes and refuses the paths that a plain write would") {
  namespace fs = std::filesystem;
  const test::Folder folder;
  io::save(folder / "kept.pt", 1);
  fs::permissions(folder / "kept.pt", fs::perms::owner_read);
  fs::create_symlink("kept.pt", folder / "link.pt");
  CHECK_ERROR("read-only", io::save(folder / "kept.pt", 2));
  CHECK_ERROR("read-only", io::save(folder / "link.pt", 2));
  CHECK(io::load(folder / "kept.pt").integer() == 1);
  fs::create_symlink("loop.pt", folder / "loop.pt");
  CHECK_ERROR("loop", io::save(folder / "loop.pt", 2));
  for (const int length : {247, 248, 253, 255}) {
    const std::string path = folder / (std::string(length - 3, 'a') + ".pt");
    io::save(path, length);
    CHECK(io::load(path).integer() == length);
  }
  CHECK_ERROR("too long", io::save(folder / (std::string(253, 'a') + ".pt"), 1));
  CHECK(folder.files() == 7);
}

TEST_CASE("a state gives the same bytes in every time zone") {
  const char* zone = std::getenv("TZ");
  const std::optional<std::string> before = zone != nullptr ? std::optional<std::string>(zone) : std::nullopt;
  const auto saved_in = [](const char* name, io::Format format) {
    ::setenv("TZ", name, 1);
    ::tzset();
    return saved({{"a", xg::ones({2})}}, {.format = format});
  };
  for (const io::Format format : {io::Format::pytorch, io::Format::npz}) {
    for (const char* name : {"JST-9", "EST5EDT", "NZST-12NZDT"})
      CHECK(saved_in(name, format) == saved_in("UTC0", format));
  }
  before ? ::setenv("TZ", before->c_str(), 1) : ::unsetenv("TZ");
  ::tzset();
}

TEST_CASE("a safetensors file says that it is PyTorch's, unless the user names a format") {
  const auto metadata_of = [](const State& state) {
    std::istringstream in(saved(state, {.format = io::Format::safetensors}));
    return State(io::load(in, {.metadata = true})["__metadata__"]);
  };
  CHECK(same_state(metadata_of({{"a", xg::ones({1})}}), {{"format", "pt"}}));
  CHECK(same_state(metadata_of({{"__metadata__", {{"by", "us"}}}}), {{"format", "pt"}, {"by", "us"}}));
  CHECK(same_state(metadata_of({{"__metadata__", {{"format", "np"}}}}), {{"format", "np"}}));
}

TEST_CASE("skip_unknown does not hide damage") {
  const State state = {{"a", xg::full({100}, int{'x'}, {.dtype = xg::uint8})}};
  for (const io::Format format : {io::Format::pytorch, io::Format::npz}) {
    std::istringstream in(replaced(saved(state, {.format = format}), "xxxx", "xxyx"));
    CHECK_ERROR("CRC", io::load(in, {.skip_unknown = true}));
  }
}

TEST_CASE("what is no file of ours is named") {
  const test::Folder folder;
  CHECK_ERROR("absent.pt: cannot open it: No such file", io::load(folder / "absent.pt"));
  CHECK_ERROR("a folder", io::load(folder.path()));
  CHECK_ERROR("empty", loaded(""));
  CHECK_ERROR("plain Python pickle", loaded("\x80\x04K\x01."));
  CHECK_ERROR("git lfs pull", loaded("version https://git-lfs.github.com/spec/v1\n"));
  CHECK_ERROR("it starts with '<html>'", loaded("<html>"));
  CHECK_ERROR("gunzip", io::load(samples + "gzipped.idx"));
  std::ifstream closed(folder / "absent.pt");
  CHECK_ERROR("not open", io::load(closed));
}

TEST_CASE("declared sizes and nesting are refused before anything is allocated") {
  const auto npy = [](const std::string& shape, const std::string& elements = "") {
    return loaded(npy_file("{'descr': '<f4', 'fortran_order': False, 'shape': " + shape + "}", elements));
  };
  CHECK(npy("(1L, 1L)", "\0\0\x80\x3f"s).real() == 1);
  CHECK_ERROR("400000000000 more bytes are needed", npy("(100000000000,)"));
  CHECK_ERROR("over the limit", npy("(4294967296, 4294967296)"));
  CHECK_ERROR("over the limit", npy("(0, 4294967296, 4294967296)"));
  CHECK_ERROR("negative", npy("(-1,)"));
  CHECK_ERROR("over the limit", loaded("\x93NUMPY\x02\x00\xff\xff\xff\xff"s));
  CHECK_ERROR("does not fit int64",
              loaded(npy_file("{'descr':'<u8','fortran_order':False,'shape':()}", std::string(8, '\xff'))));
  CHECK(loaded(npy_file("{'descr':'|b1','fortran_order':False,'shape':()}", "\x07")).integer() == 1);

  const auto safetensors = [](const std::string& header) { return loaded(length_of(header) + header + "12345678"); };
  const std::string entry = R"({"a":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}})";
  CHECK(safetensors(entry)["a"].tensor().numel() == 2);
  CHECK_ERROR("do not span the 12 bytes", safetensors(replaced(entry, "[2]", "[3]")));
  CHECK_ERROR("starts at byte 4, and should at 0", safetensors(replaced(entry, "[0,8]", "[4,12]")));
  CHECK_ERROR("cut short", safetensors(replaced(replaced(entry, "[2]", "[1000000000]"), "8]", "4000000000]")));
  CHECK_ERROR("'F8_E4M3'", safetensors(replaced(entry, "F32", "F8_E4M3")));
  CHECK_ERROR("limit of 200 levels", safetensors("{\"a\":" + std::string(100000, '[')));
  CHECK_ERROR("over the limit", loaded("\0\0\0\0\1\0\0\0{"s));

  CHECK_ERROR("limit of 200 levels", fuzz::pickle(")" + std::string(100000, '\x85') + "."));
  CHECK_ERROR("contains itself", fuzz::pickle("]q\0h\0a."s));
  std::string doubling = "N";
  for (int i = 0; i < 60; ++i) doubling += "2\x86";
  CHECK_ERROR("unfold", fuzz::pickle(doubling + "."));
  CHECK_ERROR("4294967295 more bytes", fuzz::pickle("X\xff\xff\xff\xff."));
  CHECK_ERROR("integer of over 255 bytes", fuzz::pickle("\x8b\0\1\0\0"s + std::string(256, '\1') + "."));
  CHECK_ERROR("the Python object 'builtins.print'", fuzz::pickle("cbuiltins\nprint\n)R."));
  const auto view = [](const std::string& offset_shape_strides, const std::string& length = "K\x0c") {
    fuzz::pickle("ctorch._utils\n_rebuild_tensor_v2\n((U\1sctorch\nFloatStorage\nU\1kU\1c" + length + "tQ" +
                 offset_shape_strides + "\x89NtR.");
  };
  CHECK_NOTHROW(view("K\1K\x06\x85K\2\x85"));
  CHECK_ERROR("leaves its storage of 12 elements", view("K\2K\x06\x85K\2\x85"));
  CHECK_ERROR("leaves its storage", view("K\5K\2\x85J\xff\xff\xff\xff\x85"));
  CHECK_ERROR("cut short", view("K\1K\1\x85K\1\x85", "J\xff\xff\xff\x7f"));

  // The size in the zip archive's directory.
  std::string archive = saved({{"a", xg::ones({1})}}, {.format = io::Format::npz, .compress = true});
  archive.replace(archive.rfind("PK\1\2") + 24, 4, "\xf0\xff\xff\x7f");
  CHECK_ERROR("more than its zip archive can hold", loaded(archive));
}

TEST_CASE("a changed bit in a tensor of an archive is noticed") {
  for (const std::int64_t size : {100, 1'500'001}) {
    const State state = {{"a", xg::full({size}, int{'x'}, {.dtype = xg::uint8})}, {"b", xg::arange(size / 8)}};
    for (const io::Format format : {io::Format::pytorch, io::Format::npz}) {
      const std::string whole = saved(state, {.format = format});
      for (const int threads : {1, 3}) {
        test::with_threads(threads, [&] {
          CHECK(same_state(loaded(whole), state));
          CHECK_ERROR("CRC", loaded(replaced(whole, "xxxx", "xxyx")));
        });
      }
    }
  }
}

TEST_CASE("IDX files, plain and gzipped") {
  CHECK(same_bits(io::read_idx(samples + "float32.idx"), counting(xg::float32)));
  CHECK(same_bits(io::read_idx(samples + "gzipped.idx"), counting(xg::uint8)));
  const auto read = [](const std::string& bytes) {
    std::istringstream in(bytes);
    return io::read_idx(in);
  };
  CHECK(same_bits(read("\0\0\x0b\1\0\0\0\2\xff\xfe\1\0"s), xg::tensor({-2, 256}, {.dtype = xg::int32})));
  CHECK_ERROR("not an IDX file", io::read_idx(samples + "clean.csv"));
  CHECK_ERROR("1 bytes follow", read("\0\0\x08\1\0\0\0\1ab"s));
  CHECK_ERROR("4294967295 more bytes", read("\0\0\x08\1\xff\xff\xff\xff"s));
  CHECK_ERROR("gzip data is cut short", read(test::read_file(samples + "gzipped.idx").substr(0, 30)));
}

TEST_CASE("a truncated or corrupted file gives a result or an Error") {
  const auto load = [](const std::string& bytes) { fuzz::use(loaded(bytes)); };
  const std::vector<std::pair<std::string, void (*)(const std::string&)>> files{{"state.pt", load},
                                                                                {"exotic2.pt", load},
                                                                                {"compressed.npz", load},
                                                                                {"dtypes.npz", load},
                                                                                {"dtypes.safetensors", load},
                                                                                {"fortran_big_endian.npy", load},
                                                                                {"exotic2.pickle", fuzz::pickle},
                                                                                {"exotic5.pickle", fuzz::pickle},
                                                                                {"float32.idx", fuzz::idx},
                                                                                {"gzipped.idx", fuzz::idx},
                                                                                {"clean.csv", fuzz::csv},
                                                                                {"spreadsheet.csv", fuzz::csv}};
  std::mt19937 random(1);
  for (const auto& file : files) {
    const std::string whole = test::read_file(samples + file.first);
    const auto outcome = [&](const std::string& bytes) { return test::error_of([&] { file.second(bytes); }); };
    INFO(file.first);
    CHECK(outcome(whole) == "no error");
    int refused = 0;
    for (int i = 0; i < 100; ++i) {
      const std::string cut = outcome(whole.substr(0, random() % whole.size()));
      if (!file.first.ends_with(".csv")) REQUIRE(cut != "no error");
    }
    for (int i = 0; i < 400; ++i) {
      std::string bytes = whole;
      for (int changes = 1 + i % 3; changes > 0; --changes) {
        char& byte = bytes[random() % bytes.size()];
        byte = static_cast<char>(i % 2 == 0 ? random() : byte ^ (1U << random() % 8));
      }
      refused += outcome(bytes) != "no error" ? 1 : 0;
    }
    CHECK(refused > 0);
  }
}
