#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/io/idx.hpp>
#include <xgrad/io/internal/formats/elements.hpp>
#include <xgrad/io/internal/text.hpp>

namespace xgrad::io {
namespace {

using namespace detail;

Tensor parse_idx(InputFile&& input) {
  // Two zeros, the code of the element type, the rank, and then each size in 32 bits. All is big-endian.
  constexpr std::string_view codes = "\x08\x09\x0B\x0C\x0D\x0E";
  constexpr std::array types{"u1", "i1", "i2", "i4", "f4", "f8"};
  input.gunzip();
  const std::string magic = input.read(4);
  const std::size_t type = codes.find(magic[2]);
  if (magic[0] != 0 || magic[1] != 0 || type == std::string_view::npos) {
    fail("it is not an IDX file: it starts with {}", excerpt(magic));
  }
  Shape shape;
  while (shape.size() < static_cast<std::uint8_t>(magic[3])) {
    shape.push_back(static_cast<std::int64_t>(big_endian(input.read(4))));
  }
  Array values = read_elements(input, *find_element_type(&ElementType::numpy, types[type]), shape, /*big_endian=*/true);
  if (input.remaining() > 0) fail("{} bytes follow the elements of its shape {}", input.remaining(), shape);
  return make_tensor(std::move(values));
}

}  // namespace

Tensor read_idx(const std::string& path) {
  return in_context("read_idx: " + path, [&] { return parse_idx(InputFile(path)); });
}

Tensor read_idx(std::istream& in) {
  return in_context("read_idx", [&] { return parse_idx(InputFile(in)); });
}

}  // namespace xgrad::io
