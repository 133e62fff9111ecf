#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>
#include <xgrad/tensor/error.hpp>

// Python's pickle format, protocols 1 to 5, read as inert data: a call is written down, and never made.

namespace xgrad::detail::pickle {

// clang-format off
enum class Op : std::uint8_t {
  proto = 0x80, frame = 0x95, stop = '.', mark = '(', pop = '0', pop_mark = '1', dup = '2',
  none = 'N', newtrue = 0x88, newfalse = 0x89, binfloat = 'G',
  text_int = 'I', text_long = 'L', binint = 'J', binint1 = 'K', binint2 = 'M', long1 = 0x8A, long4 = 0x8B,
  binunicode = 'X', short_binunicode = 0x8C, binunicode8 = 0x8D, binstring = 'T', short_binstring = 'U',
  binbytes = 'B', short_binbytes = 'C', binbytes8 = 0x8E, bytearray8 = 0x96,
  empty_tuple = ')', tuple = 't', tuple1 = 0x85, tuple2 = 0x86, tuple3 = 0x87,
  empty_list = ']', append = 'a', appends = 'e', empty_dict = '}', setitem = 's', setitems = 'u',
  empty_set = 0x8F, additems = 0x90, frozenset = 0x91,
  binput = 'q', long_binput = 'r', memoize = 0x94, binget = 'h', long_binget = 'j',
  global = 'c', stack_global = 0x93, reduce = 'R', newobj = 0x81, newobj_ex = 0x92, build = 'b', binpersid = 'Q',
};
// clang-format on

/// A Python object. Objects may share others, and form cycles.
struct Object {
  enum class Kind : std::uint8_t {
    none,
    boolean,
    integer,
    huge_integer,  ///< beyond int64: `text` has its decimal digits, unless it is over 255 bytes long
    real,
    string,
    bytes,
    list,  ///< or a set
    tuple,
    dict,
    global,      ///< a class or a function
    call,        ///< the result of `callee(*arguments)`
    persistent,  ///< something outside the pickle, which `arguments` identify
  };

  Kind kind = Kind::none;
  std::int64_t integer = 0;  ///< also a boolean, or the bits of a float
  std::string_view text{};   ///< of a string or bytes; of a global, "module.name" as Python 3 and NumPy 1 spell it
  std::vector<const Object*> items{};  ///< the elements, or keys and values by turns
  const Object* callee = nullptr;
  const Object* arguments = nullptr;
  const Object* state = nullptr;  ///< what `__setstate__` would be given
};

/// Throws, as an object is not of the form that its place calls for.
[[noreturn]] void wrong_form();
const Object& expect(const Object* object, Object::Kind kind);
/// A tuple's element, or null.
const Object* element(const Object* tuple, std::size_t i);
const Object& element(const Object* tuple, std::size_t i, Object::Kind kind);

/// The bytes ended before the pickle did.
class CutShort : public Error {
 public:
  using Error::Error;
};

/// The objects of the pickle that some bytes start with. They refer to those bytes, which must outlive them.
class Graph {
 public:
  explicit Graph(std::string_view bytes);
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  const Object& root() const { return *root_; }
  const std::deque<Object>& objects() const { return objects_; }
  /// The bytes that the pickle takes.
  std::int64_t size() const { return size_; }

 private:
  class Parser;

  std::deque<Object> objects_;
  std::deque<std::string> texts_;  // those that do not stand in the pickle as they are
  const Object* root_ = nullptr;
  std::int64_t size_ = 0;
};

}  // namespace xgrad::detail::pickle
