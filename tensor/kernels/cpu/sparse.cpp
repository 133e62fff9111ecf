#include <algorithm>
#include <cstring>
#include <optional>
#include <xgrad/tensor/internal/convert.hpp>
#include <xgrad/tensor/internal/locks.hpp>
#include <xgrad/tensor/internal/prefetch.hpp>
#include <xgrad/tensor/kernels/index.hpp>
#include <xgrad/tensor/kernels/sparse.hpp>

namespace xgrad::detail {

/// Two are enough: the gradient that a weight holds, and the one that a backward pass adds to it.
struct SpareTables {
  struct Table {
    Array memory;
    RowList rows;
  };
  std::array<std::optional<Table>, 2> tables;
};

namespace {

constexpr DimRange first_dim{0, 1};

struct TableStorage final : Storage {
  ~TableStorage() override {
    const std::shared_ptr<SpareTables> spares = home.lock();
    if (!spares || !is_sparse()) return;
    const std::lock_guard lock(mutex_of(Shared::gradients));
    (spares->tables[0] ? spares->tables[1] : spares->tables[0]) = std::move(table);
  }

  /// Inside a kernel, the `Output` has counted one write that is yet to happen.
  bool is_sparse(std::uint64_t writes_to_come = 0) const {
    return !exposed && listed_version == version() - writes_to_come;
  }

  SpareTables::Table table;
  /// The version at which `table.rows` was last right.
  std::optional<std::uint64_t> listed_version;
  /// The user has been given a pointer through which to write.
  std::atomic<bool> exposed{false};
  std::weak_ptr<SpareTables> home;
};

/// The storage, if `x` is the whole of a table.
TableStorage* table_of(const Array& x) {
  if (x.dim() != 2 || !x.contiguous) return nullptr;
  auto* storage = dynamic_cast<TableStorage*>(x.storage.get());
  return storage != nullptr && x.shape == storage->table.memory.shape ? storage : nullptr;
}

Array as_positions(const RowList& rows) {
  return Array::borrow(const_cast<std::int64_t*>(rows.data()), int64, {rows.size()}, {1}, nullptr);
}

Array rows_at(const Array& table, const RowList& rows) {
  Array chosen({rows.size(), table.shape[1]}, table.dtype);
  kernels::take(chosen, table, first_dim, as_positions(rows));
  return chosen;
}

void prefetch_rows(const Array& table, const RowList& rows) {
  for (const std::int64_t row : rows) prefetch_row(table.data, row, table.shape[1] * element_size(table.dtype));
}

void run_clear_rows(Output table) {
  TableStorage* storage = table_of(table);
  if (storage != nullptr && storage->is_sparse(1)) {
    const std::int64_t bytes = table->shape[1] * element_size(table->dtype);
    prefetch_rows(table, storage->table.rows);
    for (const std::int64_t row : storage->table.rows) std::memset(table->data + row * bytes, 0, bytes);
  } else {
    fill(table, 0);
  }
  if (storage != nullptr) storage->table.rows.clear();
  keep_used_rows(table);
}

void run_add_rows(Output table, const Array& values, const Array& positions) {
  const std::span<const std::int64_t> given(positions.as<std::int64_t>(), positions.numel);
  RowList rows(given.begin(), given.end());
  std::ranges::sort(rows);
  rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
  prefetch_rows(table, rows);

  TableStorage* storage = table_of(table);
  const bool stays_sparse = storage != nullptr && storage->is_sparse(1);
  RowList all_rows;
  if (stays_sparse) std::ranges::set_union(storage->table.rows, rows, std::back_inserter(all_rows));

  if (table->dtype == compute_type(table->dtype)) {
    kernels::put_sum(table, values, first_dim, positions);
  } else {
    // A 16-bit row is summed in float32, and rounded once.
    const Array sums = copy_of(rows_at(table, rows), float32);
    RowList places;
    for (const std::int64_t row : given) places.push_back(std::ranges::lower_bound(rows, row) - rows.begin());
    kernels::put_sum(sums, values, first_dim, as_positions(places));
    kernels::put(table, sums, first_dim, as_positions(rows));
  }
  if (!stays_sparse) return;
  storage->table.rows = std::move(all_rows);
  keep_used_rows(table);
}

void run_add_table(Output table, const Array& term) {
  const RowList* rows = used_rows(term);
  if (rows == nullptr || !table->contiguous) return kernels::apply(Op::add, table->dtype, table, {*table, term});
  run_add_rows(table, rows_at(term, *rows), as_positions(*rows));
}

}  // namespace

constinit decltype(kernels::clear_rows) kernels::clear_rows{"clear_rows", run_clear_rows};
constinit decltype(kernels::add_rows) kernels::add_rows{"add_rows", run_add_rows};
constinit decltype(kernels::add_table) kernels::add_table{"add_table", run_add_table};

Array sparse_zeros(const Shape& shape, DType dtype, std::shared_ptr<SpareTables>& spares) {
  const auto storage = Ref<TableStorage>::make();
  {
    const std::lock_guard lock(mutex_of(Shared::gradients));
    if (!spares) spares = std::make_shared<SpareTables>();
    storage->home = spares;
    for (std::optional<SpareTables::Table>& spare : spares->tables) {
      if (!spare || storage->listed_version) continue;
      // One from before the weight was converted is of no use.
      if (spare->memory.shape == shape && spare->memory.dtype == dtype) {
        storage->table = std::move(*spare);
        storage->listed_version = storage->version();
      }
      spare.reset();
    }
  }
  if (!storage->listed_version) storage->table.memory = Array(shape, dtype);
  Array zeros = storage->table.memory;
  zeros.storage = storage;
  kernels::clear_rows(zeros);
  return zeros;
}

const RowList* used_rows(const Array& x) {
  const TableStorage* storage = table_of(x);
  return storage != nullptr && storage->is_sparse() ? &storage->table.rows : nullptr;
}

void keep_used_rows(const Array& x) {
  if (TableStorage* storage = table_of(x)) storage->listed_version = storage->version();
}

void forget_used_rows(const Array& x) {
  if (auto* storage = dynamic_cast<TableStorage*>(x.storage.get())) storage->exposed = true;
}

Array without_unused_rows(const Array& x) {
  const RowList* rows = used_rows(x);
  return rows != nullptr ? rows_at(x, *rows) : x;
}

RowList nonzero_rows(const Array& x) {
  RowList rows;
  if (x.numel == 0) return rows;
  const Array values = dense(x, compute_type(x.dtype));
  const std::int64_t length = x.dim() == 0 ? 1 : x.numel / x.shape[0];
  visit_real(values.dtype, [&]<class T>() {
    for (std::int64_t row = 0; row * length < x.numel; ++row) {
      const std::span<const T> elements(values.as<T>() + row * length, length);
      if (std::ranges::any_of(elements, [](T element) { return element != 0; })) rows.push_back(row);
    }
  });
  return rows;
}

}  // namespace xgrad::detail
