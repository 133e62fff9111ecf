#pragma once

#include <optional>
#include <xgrad/tensor/generator.hpp>
#include <xgrad/tensor/scalar.hpp>
#include <xgrad/tensor/shape.hpp>

// The ops are declared before `Tensor`, so that each of its methods is one line. Include <xgrad/autograd/tensor.hpp>
// to call them.

namespace xgrad {

class Tensor;
class TensorList;
class Index;
struct ValuesAndIndices;

/// An argument that is either a tensor or a plain number. It refers to the tensor, and is not for keeping.
class Operand {
 public:
  Operand(const Tensor& tensor) : tensor_(&tensor) {}
  Operand(Scalar number) : number_(number) {}
  template <class T>
  requires std::is_arithmetic_v<T> Operand(T number) : number_(number) {}

  /// The tensor, or null for a number.
  const Tensor* tensor() const { return tensor_; }
  const Scalar& number() const { return number_; }

 private:
  const Tensor* tensor_ = nullptr;
  Scalar number_ = 0;
};

/// The keyword arguments of a factory.
struct TensorOptions {
  std::optional<DType> dtype{};
  bool requires_grad = false;
};

/// The keyword arguments of a random factory.
struct RandomOptions {
  std::optional<Generator> generator{};
  std::optional<DType> dtype{};
  bool requires_grad = false;
};

/// The keyword argument of an op that only draws numbers.
struct GeneratorOptions {
  std::optional<Generator> generator{};
};

}  // namespace xgrad
