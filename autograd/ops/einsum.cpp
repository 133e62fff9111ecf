// Products of tensors, as matrix products of two at a time.

#include <algorithm>
#include <cmath>
#include <map>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/tensor/internal/dims.hpp>

namespace xgrad {

using namespace detail;

namespace {

/// A letter for each dimension. Those under an ellipsis are digits, which count down to 0.
using Labels = std::string;
constexpr std::string_view ellipsis_labels = "76543210";

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

/// Those of `labels` that are in `others`, or with `present` false those that are not.
Labels among(Labels labels, const Labels& others, bool present = true) {
  std::erase_if(labels, [&](char label) { return has(others, label) != present; });
  return labels;
}

/// An operand, or a product of several. No label is there twice, and no dimension has size 1.
struct Term {
  Tensor x;
  Labels labels;

  Dims dims_of(const Labels& some) const {
    Dims dims;
    for (const char label : some) dims.push_back(static_cast<std::int64_t>(labels.find(label)));
    return dims;
  }
  Tensor arranged(const Labels& order) const { return order == labels ? x : x.permute(dims_of(order)); }
  Term summed_to(const Labels& kept) const {
    const Labels others = among(labels, kept, false);
    return others.empty() ? *this : Term{x.sum(dims_of(others)), among(labels, kept)};
  }
};

class Einsum {
 public:
  Einsum(std::string_view equation, TensorList operands) : equation_(equation) {
    std::erase(equation_, ' ');
    const std::size_t arrow = equation_.find("->");
    const std::string inputs = equation_.substr(0, arrow) + ',';
    if (const std::size_t count = std::ranges::count(inputs, ','); count != operands.size()) {
      fail("einsum: '{}' is for {} operands, but got {}", equation_, count, operands.size());
    }
    for (std::size_t i = 0, start = 0; i < operands.size(); ++i, start = inputs.find(',', start) + 1) {
      add_operand(i, operands[i], inputs.substr(start, inputs.find(',', start) - start));
    }
    std::string implied = "...";
    for (const auto& [label, size] : sizes_) implied += Labels(std::ranges::count(inputs, label) == 1 ? 1 : 0, label);
    output_ = parse(arrow != std::string::npos ? equation_.substr(arrow + 2) : implied, ellipsis_rank_);
    for (const char label : output_) {
      if (sizes_.contains(label) && std::ranges::count(output_, label) == 1) continue;
      fail("einsum: in '{}' the output's {} must be there once, and in an operand", equation_, label);
    }
  }

  Tensor evaluate() {
    // Greedily: next comes the pair with the smallest product. The order can change the cost by powers of the sizes.
    while (terms_.size() > 1) {
      std::tuple<double, std::size_t, std::size_t> best{INFINITY, 0, 1};
      for (std::size_t j = 1; j < terms_.size(); ++j) {
        for (std::size_t i = 0; i < j; ++i) best = std::min(best, {count(kept_by(i, j)), i, j});
      }
      const auto [size, i, j] = best;
      terms_[i] = multiply(terms_[i], terms_[j], kept_by(i, j));
      terms_.erase(terms_.begin() + static_cast<std::ptrdiff_t>(j));
    }
    const Term result = terms_[0].summed_to(output_);
    return result.arranged(among(output_, result.labels)).reshape(shape_of(output_));
  }

 private:
  /// The labels of `text`, in which an ellipsis stands for `rank` dimensions.
  Labels parse(Labels text, std::int64_t rank) const {
    const std::size_t dots = text.find("...");
    if (dots != Labels::npos) text.erase(dots, 3);
    if (!std::ranges::all_of(text, [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); })) {
      fail("einsum: in '{}' each subscript must be letters and at most one '...'", equation_);
    }
    return dots == Labels::npos ? text : text.insert(dots, ellipsis_labels.substr(ellipsis_labels.size() - rank));
  }

  void add_operand(std::size_t place, const Tensor& x, const std::string& text) {
    const std::int64_t letters = std::ssize(parse(text, 0));
    Labels labels = parse(text, std::max<std::int64_t>(array("einsum", x).dim() - letters, 0));
    if (std::ssize(labels) != x.dim()) fail("einsum: '{}' does not fit operand {} of shape {}", text, place, x.shape());
    ellipsis_rank_ = std::max(ellipsis_rank_, x.dim() - letters);
    Labels long_labels;
    for (std::int64_t dim = 0; dim < x.dim(); ++dim) {
      const char label = labels[dim];
      const std::int64_t own = x.size(dim);
      std::int64_t& size = sizes_.try_emplace(label, 1).first->second;
      if (own != x.shape()[static_cast<std::int64_t>(labels.find(label))] || (own != size && own != 1 && size != 1)) {
        fail("einsum: in '{}' dimension {} of operand {}, {}, does not match the size {} of {}", equation_, dim, place,
             x.shape(), size, label < 'A' ? "..." : Labels(1, label));
      }
      if (own != 1) size = own, long_labels += label;
    }
    Term term{std::ssize(long_labels) < x.dim() ? x.squeeze() : x, long_labels};
    for (const char label : long_labels) {
      const std::size_t first = term.labels.find(label), last = term.labels.rfind(label);
      if (first == last) continue;
      term.x = term.x.diagonal(0, static_cast<std::int64_t>(first), static_cast<std::int64_t>(last));
      term.labels.erase(last, 1).erase(first, 1).push_back(label);
    }
    terms_.push_back(term);
  }

  Shape shape_of(const Labels& labels) const {
    Shape shape;
    for (const char label : labels) shape.push_back(sizes_.at(label));
    return shape;
  }
  double count(const Labels& labels) const {
    double product = 1;
    for (const char label : labels) product *= static_cast<double>(sizes_.at(label));
    return product;
  }

  /// The labels of two terms that the output or another term still needs.
  Labels kept_by(std::size_t i, std::size_t j) const {
    Labels needed = output_;
    for (std::size_t k = 0; k < terms_.size(); ++k) needed += k != i && k != j ? terms_[k].labels : "";
    return among(terms_[i].labels + among(terms_[j].labels, terms_[i].labels, false), needed);
  }

  Term multiply(const Term& first, const Term& second, const Labels& kept) const {
    const Term a = first.summed_to(kept + second.labels), b = second.summed_to(kept + first.labels);
    const Labels shared = among(a.labels, b.labels), batch = among(shared, kept), inner = among(shared, kept, false);
    const Labels rows = among(a.labels, shared, false), columns = among(b.labels, shared, false);
    const auto matrices = [&](const Term& term, const Labels& down, const Labels& across) {
      Shape shape{shape_of(down).numel(), shape_of(across).numel()};
      if (!batch.empty()) shape.insert(0, shape_of(batch).numel());
      return term.arranged(batch + down + across).reshape(shape);
    };
    const Tensor left = matrices(a, rows, inner), right = matrices(b, inner, columns);
    const DType dtype = promote_types(left.dtype(), right.dtype());
    const Tensor product = inner.empty() ? left * right : matmul(left.to(dtype), right.to(dtype));
    return {product.view(shape_of(batch + rows + columns)), batch + rows + columns};
  }

  std::string equation_;
  std::vector<Term> terms_;
  std::map<char, std::int64_t> sizes_;
  std::int64_t ellipsis_rank_ = 0;
  Labels output_;
};

}  // namespace

Tensor einsum(std::string_view equation, TensorList operands) {
  const OpScope scope("einsum");
  return Einsum(equation, operands).evaluate();
}

Tensor tensordot(const Tensor& a, const Tensor& b, std::int64_t dims) {
  if (dims < 0 || dims > std::min(array("tensordot", a).dim(), array("tensordot", b).dim())) {
    fail("tensordot: cannot sum over {} dimensions of {} and {}", dims, a.shape(), b.shape());
  }
  Dims last, first;
  for (std::int64_t i = 0; i < dims; ++i) last.push_back(i - dims), first.push_back(i);
  return tensordot(a, b, last, first);
}

Tensor tensordot(const Tensor& a, const Tensor& b, const Dims& dims_a, const Dims& dims_b) {
  const char* op = "tensordot";
  if (dims_a.size() != dims_b.size()) fail("{}: the lists {} and {} differ in length", op, dims_a, dims_b);
  dim_mask(op, dims_a, array(op, a).dim());
  dim_mask(op, dims_b, array(op, b).dim());
  Labels left("abcdefgh", a.dim()), right("ijklmnop", b.dim());
  for (std::int64_t i = 0; i < dims_a.size(); ++i) {
    if (const std::int64_t m = a.size(dims_a[i]), n = b.size(dims_b[i]); m != n && m != 1 && n != 1) {
      fail("{}: dimensions {} of {} do not match {} of {}", op, dims_a, a.shape(), dims_b, b.shape());
    }
    right[wrap_dim(op, dims_b[i], b.dim())] = left[wrap_dim(op, dims_a[i], a.dim())];
  }
  return einsum(left + ',' + right, {a, b});
}

Tensor kron(const Tensor& a, const Tensor& b) {
  const std::int64_t rank = std::max(array("kron", a).dim(), array("kron", b).dim());
  if (2 * rank > Shape::max_rank) fail("kron: it takes up to 4 dimensions, but got {} and {}", a.shape(), b.shape());
  Shape outer, inner, merged;
  for (std::int64_t dim = -rank; dim < 0; ++dim) {
    const std::int64_t m = dim < -a.dim() ? 1 : a.size(dim), n = dim < -b.dim() ? 1 : b.size(dim);
    outer.push_back(m), outer.push_back(1);
    inner.push_back(1), inner.push_back(n);
    merged.push_back(m * n);
  }
  return (a.view(outer) * b.view(inner)).view(merged);
}

}  // namespace xgrad
