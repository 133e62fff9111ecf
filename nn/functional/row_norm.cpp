// Layer norm and RMS norm: each row has its own statistics, and each column its own weight.

#include <algorithm>
#include <limits>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/nn/functional/norm.hpp>
#include <xgrad/nn/internal/fusion.hpp>
#include <xgrad/tensor/internal/copy.hpp>
#include <xgrad/tensor/kernels/norm.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad::nn {

using namespace detail;

namespace {

struct RowNorm {
  double eps;
  bool centred;

  /// The inputs are the tensor, the weight and the bias.
  Tensor composite(const std::vector<Tensor>& in) const {
    Dims dims;
    for (std::int64_t dim = -in[1].dim(); dim < 0; ++dim) dims.push_back(dim);
    const Tensor x = centred ? in[0] - in[0].mean(dims, true) : in[0];
    return x * rsqrt(x.square().mean(dims, true) + eps) * in[1] + in[2];
  }

  template <class T>
  void forward(const Array& y, const Array& moments, const Array& x, const Array& weight, const Array& bias) const {
    const NormKernels<T>& kernels = norm_kernels.of<T>();
    const std::int64_t size = weight.numel;
    parallel_for(x.numel / size, grain_for(2 * size), [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t row = begin; row < end; ++row) {
        moments.as<Moments<T>>()[row] =
            kernels.normalise(y.as<T>() + row * size, x.as<T>() + row * size, weight.as<T>(), bias.as<T>(), size,
                              static_cast<T>(eps), centred);
      }
    });
  }

  template <class T>
  void backward(Backward& pass) const {
    const NormKernels<T>& kernels = norm_kernels.of<T>();
    const Tensor x = pass.saved(0);
    const Tensor weight = pass.saved(1);
    const Tensor moments = pass.saved(3);
    Tensor result = reusable_gradient(pass);
    const Tensor g = pass.grad().contiguous();
    const std::int64_t size = weight.numel();
    const std::int64_t rows = x.numel() / size;
    // The parameters' gradients are summed in fixed blocks of rows, whatever the number of threads.
    constexpr std::int64_t block = 32;
    const std::int64_t blocks = (rows + block - 1) / block;
    const Tensor sums = make_tensor(Shape{blocks, 2, size}, x.dtype());
    parallel_for(blocks, grain_for(2 * block * size), [&](std::int64_t begin, std::int64_t end) {
      std::fill_n(array(sums).as<T>() + 2 * size * begin, 2 * size * (end - begin), 0);
      for (std::int64_t row = begin * block; row < std::min(end * block, rows); ++row) {
        T* sum = array(sums).as<T>() + row / block * 2 * size;
        const std::int64_t at = row * size;
        kernels.normalise_backward(array(result).as<T>() + at, sum, sum + size, array(g).as<T>() + at,
                                   array(x).as<T>() + at, array(weight).as<T>(), size,
                                   array(moments).as<Moments<T>>()[row], centred);
      }
    });
    const Tensor totals = sums.sum(0);
    for (const int input : {1, 2}) pass.give(input, totals[input - 1].view(weight.shape()));
    pass.give(0, std::move(result));
  }
};

Tensor normalise_rows(const char* op, const Tensor& input, const Shape& shape, const Tensor& weight, const Tensor& bias,
                      RowNorm norm) {
  const OpScope scope(op);
  const DType dtype = common_floating_dtype(op, input);
  const DType wide = compute_type(dtype);
  if (shape.empty() || shape.size() > input.dim() ||
      !std::equal(shape.begin(), shape.end(), input.shape().end() - shape.size())) {
    fail("{}: the input has shape {}, which does not end in normalized_shape {}", op, input.shape(), shape);
  }
  if (!(norm.eps >= 0)) fail("{}: eps {} is out of range [0, inf)", op, norm.eps);
  const auto parameter = [&](const char* name, const Tensor& given, int otherwise) {
    if (!given.defined()) return full(shape, otherwise, {.dtype = wide});
    if (given.shape() != shape)
      fail("{}: the {} has shape {}, not normalized_shape {}", op, name, given.shape(), shape);
    if (given.dtype() != wide) common_floating_dtype(op, input, {given});
    return given.to(wide).contiguous();
  };
  const Tensor w = parameter("weight", weight, 1);
  const Tensor b = parameter("bias", bias, 0);
  const Tensor x = input.to(wide).contiguous();
  if (x.numel() == 0) return (x * w + b).to(dtype);

  Tensor y = make_tensor(x.shape(), wide);
  const Tensor moments = make_tensor(Shape{x.numel() / w.numel(), 2}, wide);
  visit_real(wide, [&]<class T>() { norm.forward<T>(array(y), array(moments), array(x), array(w), array(b)); });
  record(op, y, {x, w, b}, {x, w, b, moments}, [norm](Backward& pass) {
    if (is_grad_enabled()) return backward_through(pass, 3, [&](const auto& in) { return norm.composite(in); });
    visit_real(pass.grad().dtype(), [&]<class T>() { norm.backward<T>(pass); });
  });
  return y.to(dtype);
}

}  // namespace

Tensor layer_norm(const Tensor& x, const Shape& normalized_shape, const NormFuncOptions& options) {
  return normalise_rows("layer_norm", x, normalized_shape, options.weight, options.bias, {options.eps, true});
}

Tensor rms_norm(const Tensor& x, const Shape& normalized_shape, const RMSNormFuncOptions& options) {
  const double epsilon = array("rms_norm", x).dtype == float64 ? std::numeric_limits<double>::epsilon()
                                                               : std::numeric_limits<float>::epsilon();
  return normalise_rows("rms_norm", x, normalized_shape, options.weight, {}, {options.eps.value_or(epsilon), false});
}

}  // namespace xgrad::nn
