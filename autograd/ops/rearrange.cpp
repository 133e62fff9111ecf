#include <algorithm>
#include <xgrad/autograd/autograd.hpp>
#include <xgrad/autograd/internal/slices.hpp>
#include <xgrad/tensor/internal/dims.hpp>

namespace xgrad {

using namespace detail;

namespace {

std::int64_t checked_sum(const char* op, std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail("{}: the size {} + {} overflows", op, a, b);
  return sum;
}

std::int64_t repeated_size(const char* op, std::int64_t size, std::int64_t times) {
  std::int64_t product = 0;
  if (times < 0 || __builtin_mul_overflow(size, times, &product)) {
    fail("{}: cannot repeat {} slices {} times", op, size, times);
  }
  return product;
}

Tensor converted(const char* op, const Tensor& x, DType dtype) {
  const OpScope scope(op);
  Tensor y = make_tensor(copy_of(array(x), dtype));
  record(op, y, {x}, {}, [](Backward& pass) { pass.give(0, pass.grad()); });
  return y;
}

/// Copies `part` into the contiguous `whole`, from slice `start` along `dim`, which `part` may lack.
void place(const Array& whole, std::int64_t dim, std::int64_t start, const Array& part) {
  if (part.numel == 0) return;
  Shape steps = whole.strides;
  if (part.dim() < whole.dim()) steps.erase(dim);
  copy(Array(whole, part.shape, steps, start * whole.strides[dim]), part);
}

DType common_dtype(const char* op, TensorList tensors) {
  if (tensors.size() == 0) fail("{}: the list of tensors is empty", op);
  DType dtype = boolean;
  for (std::size_t i = 0; i < tensors.size(); ++i) dtype = promote_types(dtype, array(op, tensors[i]).dtype);
  return dtype;
}

/// These ops promise a new tensor even where they had nothing to do.
Tensor distinct(const char* op, const Tensor& y, const Tensor& x) {
  return array(y).storage.get() == array(x).storage.get() ? converted(op, y, y.dtype()) : y;
}

Tensor triangle(const char* op, const Tensor& x, std::int64_t diagonal, bool lower) {
  const OpScope scope(op);
  const Array& source = array(op, x);
  if (source.dim() < 2) fail("{}: the input needs at least 2 dimensions, but has shape {}", op, source.shape);
  Tensor y = make_tensor(copy_of(source, source.dtype));
  kernels::keep_triangle(array(y), diagonal, lower);
  record(op, y, {x}, {}, [=](Backward& pass) { pass.give(0, triangle(op, pass.grad(), diagonal, lower)); });
  return y;
}

/// The amounts of padding for every dimension.
struct Margins {
  Shape before;
  Shape after;
};

Tensor pad_constant(const Tensor& x, const Margins& margins, double value) {
  const Array& source = array(x);
  Shape padded = source.shape;
  Shape kept = source.shape;
  Margins reverse = margins;
  for (std::int64_t d = 0; d < source.dim(); ++d) {
    padded[d] += margins.before[d] + margins.after[d];
    kept[d] += std::min<std::int64_t>(margins.before[d], 0) + std::min<std::int64_t>(margins.after[d], 0);
    reverse.before[d] = -margins.before[d];
    reverse.after[d] = -margins.after[d];
  }
  Tensor y = full(padded, value, {.dtype = source.dtype});
  const auto middle = [&](const Array& of, const Shape& before) {
    std::int64_t offset = 0;
    for (std::int64_t d = 0; d < of.dim(); ++d) offset += std::max<std::int64_t>(before[d], 0) * of.strides[d];
    return Array(of, kept, of.strides, offset);
  };
  if (kept.numel() > 0) copy(middle(array(y), margins.before), middle(source, reverse.before));
  record("pad", y, {x}, {}, [reverse](Backward& pass) { pass.give(0, pad_constant(pass.grad(), reverse, 0)); });
  return y;
}

Tensor pad_from_inside(const Tensor& x, std::int64_t dim, std::int64_t before, std::int64_t after,
                       const std::string& mode) {
  const bool reflect = mode == "reflect";
  const bool circular = mode == "circular";
  const std::int64_t size = x.size(dim);
  // A circle closes around what is left after cropping.
  const std::int64_t first = std::max<std::int64_t>(-before, 0);
  const std::int64_t kept = size - first + std::min<std::int64_t>(after, 0);
  const std::int64_t most = reflect ? size - 1 : circular ? kept : size > 0 ? INT64_MAX : 0;
  if (std::max(before, after) > most) {
    fail("pad: {} padding of dimension {} of {} is at most {}, but got {} and {}", mode, dim, x.shape(), most, before,
         after);
  }
  const Tensor middle = kept == size ? x : x.narrow(dim, first, kept);
  const auto margin = [&](std::int64_t amount, bool is_after) {
    if (amount <= 0) return empty({0}, {.dtype = x.dtype()});
    if (circular) return middle.narrow(dim, is_after ? 0 : kept - amount, amount);
    if (reflect) return x.narrow(dim, is_after ? size - 1 - amount : 1, amount).flip(dim);
    Shape shape = x.shape();
    shape[dim] = amount;
    return x.narrow(dim, is_after ? -1 : 0, 1).expand(shape);
  };
  return cat({margin(before, false), middle, margin(after, true)}, dim);
}

}  // namespace

Tensor clone(const Tensor& x) { return converted("clone", x, array("clone", x).dtype); }
Tensor contiguous(const Tensor& x) { return array("contiguous", x).contiguous ? x : clone(x); }
Tensor to(const Tensor& x, DType dtype) { return array("to", x).dtype == dtype ? x : converted("to_copy", x, dtype); }

Tensor cat(TensorList tensors, std::int64_t dim) {
  const OpScope scope("cat");
  const DType dtype = common_dtype("cat", tensors);
  // As in PyTorch, an empty vector joins anything, so that a result can grow from one.
  const auto is_blank = [&](std::size_t i) { return tensors[i].dim() == 1 && tensors[i].numel() == 0; };
  std::size_t model = 0;
  while (model + 1 < tensors.size() && is_blank(model)) ++model;
  Shape shape = tensors[model].shape();
  if (shape.empty()) fail("cat: tensor {} is a scalar, which has no dimension to join along; use stack", model);
  dim = wrap_dim("cat", dim, shape.size());

  PoolVector<std::int64_t> starts(tensors.size() + 1);
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    shape[dim] = tensors[i].dim() == shape.size() ? tensors[i].shape()[dim] : 0;
    if (tensors[i].shape() != shape && !is_blank(i)) {
      fail("cat: shapes may differ only in dimension {}, but tensor {} is {} and tensor {} is {}", dim, model,
           tensors[model].shape(), i, tensors[i].shape());
    }
    starts[i + 1] = checked_sum("cat", starts[i], shape[dim]);
  }
  shape[dim] = starts.back();
  Tensor y = make_tensor(shape, dtype);
  for (std::size_t i = 0; i < tensors.size(); ++i) place(array(y), dim, starts[i], array(tensors[i]));
  record("cat", y, tensors, {}, [dim, starts = std::move(starts)](Backward& pass) {
    for (std::size_t i = 0; i + 1 < starts.size(); ++i) {
      if (!pass.needs(i)) continue;
      if (starts[i + 1] > starts[i]) {
        pass.give(i, pass.grad().narrow(dim, starts[i], starts[i + 1] - starts[i]));
      } else {
        const NoGradGuard nothing_to_record;
        gradient_buffer(pass, i);
      }
    }
  });
  return y;
}

Tensor stack(TensorList tensors, std::int64_t dim) {
  const OpScope scope("stack");
  const DType dtype = common_dtype("stack", tensors);
  const std::int64_t count = std::ssize(tensors);
  Shape shape = tensors[0].shape();
  for (std::int64_t i = 1; i < count; ++i) {
    if (tensors[i].shape() != shape) {
      fail("stack: shapes must be equal, but tensor 0 is {} and tensor {} is {}", shape, i, tensors[i].shape());
    }
  }
  dim = wrap_dim("stack", dim, shape.size() + 1);
  shape.insert(dim, count);
  Tensor y = make_tensor(shape, dtype);
  for (std::int64_t i = 0; i < count; ++i) place(array(y), dim, i, array(tensors[i]));
  record("stack", y, tensors, {}, [dim, count](Backward& pass) {
    for (std::int64_t i = 0; i < count; ++i) {
      if (pass.needs(i)) pass.give(i, pass.grad().select(dim, i));
    }
  });
  return y;
}

Tensor repeat(const Tensor& x, const Shape& repeats) {
  const OpScope scope("repeat");
  if (repeats.size() < array("repeat", x).dim()) {
    fail("repeat: the counts {} are fewer than the dimensions of {}", repeats, x.shape());
  }
  Tensor y = x;
  while (y.dim() < repeats.size()) y = y.unsqueeze(0);
  for (std::int64_t d = y.dim() - 1; d >= 0; --d) {
    if (repeats[d] == 1) continue;
    Shape shape = y.shape();
    shape[d] = repeated_size("repeat", shape[d], repeats[d]);
    const Shape rows{size_between(shape, 0, d), 1, size_between(y.shape(), d, y.dim())};
    y = y.reshape(rows).expand({-1, repeats[d], -1}).clone().view(shape);
  }
  return distinct("repeat", y, x);
}

Tensor repeat_interleave(const Tensor& x, Operand repeats, std::optional<std::int64_t> dim) {
  const char* op = "repeat_interleave";
  const Tensor source = array(op, x).dim() > 0 && dim ? x : x.flatten();
  const std::int64_t along = wrap_dim(op, dim.value_or(0), source.dim());
  const std::int64_t size = source.size(along);
  const Tensor given = repeats.tensor() != nullptr ? *repeats.tensor() : full({}, repeats.number());
  if (array(op, given).dtype != int64 && given.dtype() != int32) {
    fail("{}: the counts must be int64 or int32, but are {}", op, given.dtype());
  }
  if (given.dim() > 1 || (given.numel() != 1 && given.numel() != size)) {
    fail("{}: {} slices need one count or a vector of {}, but got shape {}", op, size, size, given.shape());
  }
  const OpScope scope(op);
  std::int64_t length = 0;
  for (const std::int64_t count : given.expand({size}).to_vector<std::int64_t>()) {
    if (count < 0) fail("{}: a count must not be negative, but is {}", op, count);
    length = checked_sum(op, length, count);
  }
  const Slices slices{{along, along + 1}, Array({length}, int64)};
  kernels::repeat_positions(slices.positions, array(given.expand({size})));
  return take(op, source, slices);
}

Tensor flip(const Tensor& x, const Dims& dims) {
  const OpScope scope("flip");
  unsigned mask = 0;
  for (const std::int64_t given : dims) {
    const std::int64_t dim = wrap_dim("flip", given, array("flip", x).dim());
    if (((mask >> dim) & 1U) != 0) fail("flip: dimension {} appears twice in {}", dim, dims);
    mask |= 1U << dim;
  }
  Tensor y = make_tensor(array("flip", x).shape, x.dtype());
  kernels::flip(array(y), array(x), mask);
  record("flip", y, {x}, {}, [dims](Backward& pass) { pass.give(0, flip(pass.grad(), dims)); });
  return y;
}

Tensor roll(const Tensor& x, std::int64_t shift, std::int64_t dim) {
  const OpScope scope("roll");
  dim = wrap_dim("roll", dim, array("roll", x).dim());
  if (x.dim() == 0 || x.numel() == 0) return converted("roll", x, x.dtype());
  const std::int64_t size = x.size(dim);
  const std::int64_t moved = (shift % size + size) % size;
  Tensor y = make_tensor(x.shape(), x.dtype());
  place(array(y), dim, 0, narrowed(array(x), dim, size - moved, moved));
  place(array(y), dim, moved, narrowed(array(x), dim, 0, size - moved));
  record("roll", y, {x}, {}, [=](Backward& pass) { pass.give(0, roll(pass.grad(), -moved, dim)); });
  return y;
}

Tensor tril(const Tensor& x, std::int64_t diagonal) { return triangle("tril", x, diagonal, /*lower=*/true); }
Tensor triu(const Tensor& x, std::int64_t diagonal) { return triangle("triu", x, diagonal, /*lower=*/false); }

Tensor pad(const Tensor& x, const std::vector<std::int64_t>& amounts, const PadOptions& options) {
  const OpScope scope("pad");
  const Shape& shape = array("pad", x).shape;
  if (amounts.size() % 2 != 0 || std::ssize(amounts) > 2 * shape.size()) {
    fail("pad: the shape {} takes up to {} pairs of amounts, but got {} amounts", shape, shape.size(), amounts.size());
  }
  Margins margins;
  for (std::int64_t d = 0; d < shape.size(); ++d) {
    const std::size_t pair = 2 * (shape.size() - 1 - d);
    const std::int64_t before = pair < amounts.size() ? amounts[pair] : 0;
    const std::int64_t after = pair < amounts.size() ? amounts[pair + 1] : 0;
    if (std::min({before, after, checked_sum("pad", before, after)}) < -shape[d]) {
      fail("pad: {} and {} crop more than dimension {} of {} has", before, after, d, shape);
    }
    checked_sum("pad", shape[d], before + after);
    margins.before.push_back(before);
    margins.after.push_back(after);
  }
  const std::string& mode = options.mode;
  if (mode == "constant") return pad_constant(x, margins, options.value);
  if (mode != "reflect" && mode != "replicate" && mode != "circular") {
    fail("pad: the mode must be constant, reflect, replicate or circular, but is '{}'", mode);
  }
  if (options.value != 0) fail("pad: {} padding takes no value, but got {}", mode, options.value);
  Tensor y = x;
  for (std::int64_t d = shape.size() - 1; d >= 0; --d) {
    if (margins.before[d] != 0 || margins.after[d] != 0) {
      y = pad_from_inside(y, d, margins.before[d], margins.after[d], mode);
    }
  }
  return distinct("pad", y, x);
}

}  // namespace xgrad
