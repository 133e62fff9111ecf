// The fields of every aggregate of release 0.1: their names, their order and their defaults. See api.hpp.

#include <cmath>

#include "api.hpp"

// Checks that the listed fields of `given` are those of a default one.
#define PIN(given, ...) pin(#given, given, []([[maybe_unused]] const auto& o) { return std::tie(__VA_ARGS__); })

namespace {

template <class T>
void pin(const char* text, const T& given, const auto& fields) {
  expect(text, fields(given) == fields(T{}));
}

}  // namespace

TEST_CASE("the aggregates of autograd") {
  // clang-format off
  PIN((xg::DerivativeOptions{.create_graph = false}), o.create_graph);
  PIN((xg::distributions::CategoricalOptions{.probs = {}, .logits = {}}));
  PIN((xg::BlobOptions{.strides = {}, .owner = {}, .requires_grad = false}), o.requires_grad);
  PIN((xg::GradOptions{.grad_outputs = {}, .retain_graph = {}, .create_graph = false, .allow_unused = false,
      .materialize_grads = false}), o.create_graph, o.allow_unused, o.materialize_grads);
  PIN((xg::GradcheckOptions{.eps = 1e-6, .atol = 1e-5, .rtol = 1e-3, .raise_exception = true}), o.eps, o.atol, o.rtol,
      o.raise_exception);
  PIN((xg::TensorOptions{.dtype = {}, .requires_grad = false}), o.requires_grad);
  PIN((xg::RandomOptions{.generator = {}, .dtype = {}, .requires_grad = false}), o.requires_grad);
  PIN((xg::GeneratorOptions{.generator = {}}));
  PIN((xg::CloseOptions{.rtol = 1e-5, .atol = 1e-8, .equal_nan = false}), o.rtol, o.atol, o.equal_nan);
  PIN((xg::SortOptions{.dim = -1, .descending = false}), o.dim, o.descending);
  PIN((xg::TopkOptions{.dim = -1, .largest = true}), o.dim, o.largest);
  PIN((xg::PadOptions{.mode = "constant", .value = 0}), o.mode, o.value);
  PIN((xg::VarianceOptions{.correction = 1, .keepdim = false}), o.correction, o.keepdim);
  PIN((xg::MultinomialOptions{.replacement = false, .generator = {}}), o.replacement);
  PIN((xg::BackwardOptions{.retain_graph = {}, .create_graph = false}), o.create_graph);
  PIN((xg::MemoryStats{.allocated = 0, .peak = 0, .cached = 0}), o.allocated, o.peak, o.cached);
  PIN((xg::ProfileEntry{.name = {}, .calls = 0, .seconds = 0, .bytes = 0}), o.calls, o.seconds, o.bytes);
  // clang-format on
}

TEST_CASE("the aggregates of io") {
  // clang-format off
  PIN((io::SaveOptions{.format = {}, .compress = false, .durable = true}), o.compress, o.durable);
  PIN((io::LoadOptions{.metadata = false}), o.metadata);
  PIN((io::CsvOptions{.sep = {}, .header_line = {}, .skipfooter = {}, .decimal = {}}));
  PIN((io::NumbersOptions{.dtype = {}, .missing = {}}));
  PIN((io::ClassesOptions{.names = {}, .missing = {}, .exact = false}), o.exact);
  // clang-format on
}

TEST_CASE("the aggregates of nn") {
  // clang-format off
  PIN((nn::GELUOptions{.approximate = "none"}), o.approximate);
  PIN((nn::SoftplusOptions{.beta = 1, .threshold = 20}), o.beta, o.threshold);
  PIN((nn::AttentionOptions{.attn_mask = {}, .dropout_p = 0, .is_causal = false, .scale = {}, .enable_gqa = false}),
      o.dropout_p, o.is_causal, o.enable_gqa);
  PIN((nn::ConvFuncOptions<nn::Size2>{.stride = 1, .padding = 0, .dilation = 1, .groups = 1}), o.stride, o.padding,
      o.dilation, o.groups);
  PIN((nn::ConvTransposeFuncOptions{.stride = 1, .padding = 0, .output_padding = 0, .groups = 1, .dilation = 1}),
      o.stride, o.padding, o.output_padding, o.groups, o.dilation);
  PIN((nn::EmbeddingFuncOptions{.padding_idx = {}}));
  PIN((nn::InterpolateOptions{.size = {}, .scale_factor = {}, .mode = "nearest", .align_corners = false}), o.mode,
      o.align_corners);
  PIN((nn::LossOptions{.reduction = "mean"}), o.reduction);
  PIN((nn::HuberLossOptions{.reduction = "mean", .delta = 1}), o.reduction, o.delta);
  PIN((nn::SmoothL1LossOptions{.reduction = "mean", .beta = 1}), o.reduction, o.beta);
  PIN((nn::CrossEntropyOptions{.weight = {}, .ignore_index = -100, .reduction = "mean", .label_smoothing = 0}),
      o.ignore_index, o.reduction, o.label_smoothing);
  PIN((nn::NLLLossOptions{.weight = {}, .ignore_index = -100, .reduction = "mean"}), o.ignore_index, o.reduction);
  PIN((nn::BCELossOptions{.weight = {}, .reduction = "mean"}), o.reduction);
  PIN((nn::BCEWithLogitsLossOptions{.weight = {}, .reduction = "mean", .pos_weight = {}}), o.reduction);
  PIN((nn::KLDivLossOptions{.reduction = "mean", .log_target = false}), o.reduction, o.log_target);
  PIN((nn::BatchNormFuncOptions{.weight = {}, .bias = {}, .training = false, .momentum = 0.1, .eps = 1e-5}), o.training,
      o.momentum, o.eps);
  PIN((nn::NormFuncOptions{.weight = {}, .bias = {}, .eps = 1e-5}), o.eps);
  PIN((nn::RMSNormFuncOptions{.weight = {}, .eps = {}}));
  PIN((nn::MaxPoolOptions<nn::Size2>{.stride = 0, .padding = 0, .dilation = 1, .ceil_mode = false}), o.stride,
      o.padding, o.dilation, o.ceil_mode);
  PIN((nn::AvgPoolOptions<nn::Size2>{.stride = 0, .padding = 0, .ceil_mode = false, .count_include_pad = true}),
      o.stride, o.padding, o.ceil_mode, o.count_include_pad);
  PIN((nn::init::TruncNormalOptions{.mean = 0, .std = 1, .a = -2, .b = 2, .generator = {}}), o.mean, o.std, o.a, o.b);
  PIN((nn::init::GainOptions{.gain = 1, .generator = {}}), o.gain);
  PIN((nn::init::KaimingOptions{.a = 0, .mode = "fan_in", .nonlinearity = "leaky_relu", .generator = {}}), o.a, o.mode,
      o.nonlinearity);
  PIN((nn::CellOptions{.bias = true, .dtype = {}}), o.bias);
  PIN((nn::ConvOptions<nn::Size2>{.stride = 1, .padding = 0, .dilation = 1, .groups = 1, .bias = true,
      .padding_mode = "zeros", .dtype = {}}), o.stride, o.dilation, o.groups, o.bias, o.padding_mode);
  PIN((nn::ConvTransposeOptions{.stride = 1, .padding = 0, .output_padding = 0, .groups = 1, .bias = true,
      .dilation = 1, .dtype = {}}), o.stride, o.padding, o.output_padding, o.groups, o.bias, o.dilation);
  PIN((nn::EmbeddingOptions{.padding_idx = {}, .dtype = {}}));
  PIN((nn::LinearOptions{.bias = true, .dtype = {}}), o.bias);
  PIN((nn::BatchNormOptions{.eps = 1e-5, .momentum = 0.1, .affine = true, .track_running_stats = true, .dtype = {},
      .bias = true}), o.eps, o.momentum, o.affine, o.track_running_stats, o.bias);
  PIN((nn::LayerNormOptions{.eps = 1e-5, .elementwise_affine = true, .bias = true, .dtype = {}}), o.eps,
      o.elementwise_affine, o.bias);
  PIN((nn::RMSNormOptions{.eps = {}, .elementwise_affine = true, .dtype = {}}), o.elementwise_affine);
  PIN((nn::GroupNormOptions{.eps = 1e-5, .affine = true, .dtype = {}, .bias = true}), o.eps, o.affine, o.bias);
  PIN((nn::RecurrentOptions{.num_layers = 1, .bias = true, .batch_first = false, .dropout = 0, .bidirectional = false,
      .dtype = {}}), o.num_layers, o.bias, o.batch_first, o.dropout, o.bidirectional);
  PIN((nn::MultiheadAttentionOptions{.dropout = 0, .bias = true, .kdim = {}, .vdim = {}, .batch_first = false,
      .dtype = {}}), o.dropout, o.bias, o.batch_first);
  PIN((nn::MultiheadAttentionCallOptions{.key_padding_mask = {}, .need_weights = true, .attn_mask = {},
      .average_attn_weights = true, .is_causal = false}), o.need_weights, o.average_attn_weights, o.is_causal);
  PIN((nn::TransformerEncoderLayerOptions{.dim_feedforward = 2048, .dropout = 0.1, .activation = "relu",
      .layer_norm_eps = 1e-5, .batch_first = false, .norm_first = false, .bias = true, .dtype = {}}), o.dim_feedforward,
      o.dropout, o.activation, o.layer_norm_eps, o.batch_first, o.norm_first, o.bias);
  PIN((nn::TransformerEncoderLayerCallOptions{.src_mask = {}, .src_key_padding_mask = {}, .is_causal = false}),
      o.is_causal);
  PIN((nn::LoadOptions{.strict = true}), o.strict);
  // clang-format on
}

TEST_CASE("the aggregates of optim") {
  // clang-format off
  PIN((optim::AdaBeliefOptions{.lr = 1e-3, .betas = {0.9, 0.999}, .eps = 1e-16, .weight_decay = 0, .maximize = false,
      .master_weights = false, .skip_nonfinite = false, .max_grad_norm = {}}), o.lr, o.betas, o.eps, o.weight_decay,
      o.maximize, o.master_weights, o.skip_nonfinite);
  PIN((optim::AdadeltaOptions{.lr = 1, .rho = 0.9, .eps = 1e-6, .weight_decay = 0, .maximize = false,
      .master_weights = false, .skip_nonfinite = false, .max_grad_norm = {}}), o.lr, o.rho, o.eps, o.weight_decay,
      o.maximize, o.master_weights, o.skip_nonfinite);
  PIN((optim::AdafactorOptions{.lr = 1e-2, .beta2_decay = -0.8, .eps = {std::nullopt, 1e-3}, .d = 1, .weight_decay = 0,
      .maximize = false, .master_weights = false, .skip_nonfinite = false, .max_grad_norm = {}}), o.lr, o.beta2_decay,
      o.eps, o.d, o.weight_decay, o.maximize, o.master_weights, o.skip_nonfinite);
  PIN((optim::AdagradOptions{.lr = 1e-2, .lr_decay = 0, .weight_decay = 0, .initial_accumulator_value = 0, .eps = 1e-10,
      .maximize = false, .master_weights = false, .skip_nonfinite = false, .max_grad_norm = {}}), o.lr, o.lr_decay,
      o.weight_decay, o.initial_accumulator_value, o.eps, o.maximize, o.master_weights, o.skip_nonfinite);
  PIN((optim::AdamOptions{.lr = 1e-3, .betas = {0.9, 0.999}, .eps = 1e-8, .weight_decay = 0, .amsgrad = false,
      .maximize = false, .decoupled_weight_decay = false, .master_weights = false, .skip_nonfinite = false,
      .max_grad_norm = {}}), o.lr, o.betas, o.eps, o.weight_decay, o.amsgrad, o.maximize, o.decoupled_weight_decay,
      o.master_weights, o.skip_nonfinite);
  PIN((optim::AdamWeightDecayXOptions{.lr = 1e-3, .betas = {0.9, 0.999}, .eps = 1e-8, .weight_decay = 0, .filter = {},
      .maximize = false, .master_weights = false, .skip_nonfinite = false, .max_grad_norm = {}}), o.lr, o.betas, o.eps,
      o.weight_decay, o.maximize, o.master_weights, o.skip_nonfinite);
  PIN((optim::AdamaxOptions{.lr = 2e-3, .betas = {0.9, 0.999}, .eps = 1e-8, .weight_decay = 0, .maximize = false,
      .master_weights = false, .skip_nonfinite = false, .max_grad_norm = {}}), o.lr, o.betas, o.eps, o.weight_decay,
      o.maximize, o.master_weights, o.skip_nonfinite);
  PIN((optim::AdamWOptions{.lr = 1e-3, .betas = {0.9, 0.999}, .eps = 1e-8, .weight_decay = 1e-2, .amsgrad = false,
      .maximize = false, .eps_hat = false, .decay_after_step = false, .master_weights = false, .skip_nonfinite = false,
      .max_grad_norm = {}}), o.lr, o.betas, o.eps, o.weight_decay, o.amsgrad, o.maximize, o.eps_hat, o.decay_after_step,
      o.master_weights, o.skip_nonfinite);
  PIN((optim::AdEMAMixOptions{.lr = 1e-3, .betas = {0.9, 0.999, 0.9999}, .alpha = 2, .beta3_warmup = {},
      .alpha_warmup = {}, .eps = 1e-8, .weight_decay = 0, .maximize = false, .master_weights = false,
      .skip_nonfinite = false, .max_grad_norm = {}}), o.lr, o.betas, o.alpha, o.eps, o.weight_decay, o.maximize,
      o.master_weights, o.skip_nonfinite);
  PIN((optim::ASGDOptions{.lr = 1e-2, .lambd = 1e-4, .alpha = 0.75, .t0 = 1e6, .weight_decay = 0, .maximize = false,
      .master_weights = false, .skip_nonfinite = false, .max_grad_norm = {}}), o.lr, o.lambd, o.alpha, o.t0,
      o.weight_decay, o.maximize, o.master_weights, o.skip_nonfinite);
  PIN((optim::AverageOptions{.decay = {}}));
  PIN((optim::ClipOptions{.norm_type = 2, .error_if_nonfinite = false}), o.norm_type, o.error_if_nonfinite);
  PIN((optim::DiffGradOptions{.lr = 1e-3, .betas = {0.9, 0.999}, .eps = 1e-8, .weight_decay = 0, .maximize = false,
      .master_weights = false, .skip_nonfinite = false, .max_grad_norm = {}}), o.lr, o.betas, o.eps, o.weight_decay,
      o.maximize, o.master_weights, o.skip_nonfinite);
  PIN((optim::LAMBOptions{.lr = 1e-3, .betas = {0.9, 0.999}, .eps = 1e-6, .weight_decay = 0, .maximize = false,
      .master_weights = false, .skip_nonfinite = false, .max_grad_norm = {}}), o.lr, o.betas, o.eps, o.weight_decay,
      o.maximize, o.master_weights, o.skip_nonfinite);
  PIN((optim::LBFGSOptions{.lr = 1, .max_iter = 20, .max_eval = {}, .tolerance_grad = 1e-7, .tolerance_change = 1e-9,
      .history_size = 100, .line_search_fn = {}, .maximize = false, .master_weights = false, .skip_nonfinite = false,
      .max_grad_norm = {}}), o.lr, o.max_iter, o.tolerance_grad, o.tolerance_change, o.history_size, o.maximize,
      o.master_weights, o.skip_nonfinite);
  PIN((optim::LionOptions{.lr = 1e-4, .betas = {0.9, 0.99}, .weight_decay = 0, .maximize = false,
      .master_weights = false, .skip_nonfinite = false, .max_grad_norm = {}}), o.lr, o.betas, o.weight_decay,
      o.maximize, o.master_weights, o.skip_nonfinite);
  PIN((optim::LookaheadOptions{.k = 5, .alpha = 0.5, .sync_first_step = true}), o.k, o.alpha, o.sync_first_step);
  PIN((optim::MuonOptions{.lr = 1e-3, .weight_decay = 0.1, .momentum = 0.95, .nesterov = true,
      .ns_coefficients = {3.4445, -4.7750, 2.0315}, .eps = 1e-7, .ns_steps = 5, .adjust_lr_fn = {}, .use_muon = true,
      .adamw_betas = {0.9, 0.999}, .adamw_eps = 1e-8, .maximize = false, .master_weights = false,
      .skip_nonfinite = false, .max_grad_norm = {}}), o.lr, o.weight_decay, o.momentum, o.nesterov, o.ns_coefficients,
      o.eps, o.ns_steps, o.use_muon, o.adamw_betas, o.adamw_eps, o.maximize, o.master_weights, o.skip_nonfinite);
  PIN((optim::NAdamOptions{.lr = 2e-3, .betas = {0.9, 0.999}, .eps = 1e-8, .weight_decay = 0, .momentum_decay = 4e-3,
      .decoupled_weight_decay = false, .maximize = false, .master_weights = false, .skip_nonfinite = false,
      .max_grad_norm = {}}), o.lr, o.betas, o.eps, o.weight_decay, o.momentum_decay, o.decoupled_weight_decay,
      o.maximize, o.master_weights, o.skip_nonfinite);
  PIN((optim::Buffer{.name = nullptr, .initial = 0, .needed = {}, .reduced_dim = 0}), o.name, o.initial, o.reduced_dim);
  PIN((optim::Range{.low = -INFINITY, .high = INFINITY, .excludes_low = false, .excludes_high = false}), o.low, o.high,
      o.excludes_low, o.excludes_high);
  PIN((optim::ProdigyOptions{.lr = 1, .betas = {0.9, 0.999}, .beta3 = {}, .eps = 1e-8, .weight_decay = 0,
      .use_bias_correction = false, .safeguard_warmup = false, .d0 = 1e-6, .d_coef = 1, .maximize = false,
      .master_weights = false, .skip_nonfinite = false, .max_grad_norm = {}}), o.lr, o.betas, o.eps, o.weight_decay,
      o.use_bias_correction, o.safeguard_warmup, o.d0, o.d_coef, o.maximize, o.master_weights, o.skip_nonfinite);
  PIN((optim::RAdamOptions{.lr = 1e-3, .betas = {0.9, 0.999}, .eps = 1e-8, .weight_decay = 0,
      .decoupled_weight_decay = false, .maximize = false, .master_weights = false, .skip_nonfinite = false,
      .max_grad_norm = {}}), o.lr, o.betas, o.eps, o.weight_decay, o.decoupled_weight_decay, o.maximize,
      o.master_weights, o.skip_nonfinite);
  PIN((optim::RMSpropOptions{.lr = 1e-2, .alpha = 0.99, .eps = 1e-8, .weight_decay = 0, .momentum = 0,
      .centered = false, .maximize = false, .master_weights = false, .skip_nonfinite = false, .max_grad_norm = {}}),
      o.lr, o.alpha, o.eps, o.weight_decay, o.momentum, o.centered, o.maximize, o.master_weights, o.skip_nonfinite);
  PIN((optim::RpropOptions{.lr = 1e-2, .etas = {0.5, 1.2}, .step_sizes = {1e-6, 50}, .maximize = false,
      .master_weights = false, .skip_nonfinite = false, .max_grad_norm = {}}), o.lr, o.etas, o.step_sizes, o.maximize,
      o.master_weights, o.skip_nonfinite);
  PIN((optim::ScheduleFreeAdamWOptions{.lr = 2.5e-3, .betas = {0.9, 0.999}, .eps = 1e-8, .weight_decay = 0,
      .warmup_steps = 0, .r = 0, .weight_lr_power = 2, .maximize = false, .master_weights = false,
      .skip_nonfinite = false, .max_grad_norm = {}}), o.lr, o.betas, o.eps, o.weight_decay, o.warmup_steps, o.r,
      o.weight_lr_power, o.maximize, o.master_weights, o.skip_nonfinite);
  PIN((optim::SGDOptions{.lr = 1e-3, .momentum = 0, .dampening = 0, .weight_decay = 0, .nesterov = false,
      .maximize = false, .master_weights = false, .skip_nonfinite = false, .max_grad_norm = {}}), o.lr, o.momentum,
      o.dampening, o.weight_decay, o.nesterov, o.maximize, o.master_weights, o.skip_nonfinite);
  PIN((optim::YogiOptions{.lr = 1e-2, .betas = {0.9, 0.999}, .eps = 1e-3, .initial_accumulator = 1e-6,
      .weight_decay = 0, .maximize = false, .master_weights = false, .skip_nonfinite = false, .max_grad_norm = {}}),
      o.lr, o.betas, o.eps, o.initial_accumulator, o.weight_decay, o.maximize, o.master_weights, o.skip_nonfinite);
  // clang-format on
}

TEST_CASE("the aggregates of schedule") {
  // clang-format off
  PIN((schedule::LambdaLR{.lr_lambda = {}}));
  PIN((schedule::MultiplicativeLR{.lr_lambda = {}}));
  PIN((schedule::StepLR{.step_size = 0, .gamma = 0.1}), o.step_size, o.gamma);
  PIN((schedule::MultiStepLR{.milestones = {}, .gamma = 0.1}), o.gamma);
  PIN((schedule::ConstantLR{.factor = 1.0 / 3, .total_iters = 5}), o.factor, o.total_iters);
  PIN((schedule::LinearLR{.start_factor = 1.0 / 3, .end_factor = 1, .total_iters = 5}), o.start_factor, o.end_factor,
      o.total_iters);
  PIN((schedule::ExponentialLR{.gamma = 0}), o.gamma);
  PIN((schedule::PolynomialLR{.total_iters = 5, .power = 1}), o.total_iters, o.power);
  PIN((schedule::CosineAnnealingLR{.T_max = 0, .eta_min = 0}), o.T_max, o.eta_min);
  PIN((schedule::CosineAnnealingWarmRestarts{.T_0 = 0, .T_mult = 1, .eta_min = 0}), o.T_0, o.T_mult, o.eta_min);
  PIN((schedule::InverseSqrt{.warmup_iters = 0}), o.warmup_iters);
  PIN((schedule::WarmupCosine{.max_lr = {}, .min_lr = 0, .warmup_iters = 0, .cycle_iters = 0}), o.min_lr,
      o.warmup_iters, o.cycle_iters);
  PIN((schedule::WarmupStableDecay{.max_lr = {}, .min_lr = 0, .warmup_iters = 0, .decay_iters = 0, .total_iters = 0,
      .decay_type = "linear"}), o.min_lr, o.warmup_iters, o.decay_iters, o.total_iters, o.decay_type);
  PIN((schedule::CyclicLR{.base_lr = {}, .max_lr = {}, .step_size_up = 2000, .step_size_down = {}, .mode = "triangular",
      .gamma = 1, .scale_fn = {}, .scale_mode = "cycle", .cycle_momentum = true, .base_momentum = 0.8,
      .max_momentum = 0.9}), o.step_size_up, o.mode, o.gamma, o.scale_mode, o.cycle_momentum, o.base_momentum,
      o.max_momentum);
  PIN((schedule::OneCycleLR{.max_lr = {}, .total_steps = {}, .epochs = {}, .steps_per_epoch = {}, .pct_start = 0.3,
      .anneal_strategy = "cos", .cycle_momentum = true, .base_momentum = 0.85, .max_momentum = 0.95, .div_factor = 25,
      .final_div_factor = 1e4, .three_phase = false}), o.pct_start, o.anneal_strategy, o.cycle_momentum,
      o.base_momentum, o.max_momentum, o.div_factor, o.final_div_factor, o.three_phase);
  PIN((schedule::PlateauOptions{.mode = "min", .factor = 0.1, .patience = 10, .threshold = 1e-4,
      .threshold_mode = "rel", .cooldown = 0, .min_lr = 0, .eps = 1e-8}), o.mode, o.factor, o.patience, o.threshold,
      o.threshold_mode, o.cooldown, o.eps);
  PIN((schedule::SchedulerOptions{.option = "lr"}), o.option);
  // clang-format on
}

TEST_CASE("the aggregates of train") {
  // clang-format off
  PIN((train::DataLoaderOptions{.batch_size = 1, .shuffle = false, .drop_last = false, .generator = {}, .place = {}}),
      o.batch_size, o.shuffle, o.drop_last);
  PIN((train::LogOptions{.purge_step = {}}));
  PIN((train::Place{.rank = 0, .size = 1}), o.rank, o.size);
  PIN((train::Curve{.label = {}, .y = {}, .x = {}}));
  PIN((train::PlotOptions{.title = {}, .xlabel = {}, .ylabel = {}, .logy = false, .width = 720, .height = 400}), o.logy,
      o.width, o.height);
  PIN((train::ProgressOptions{.desc = {}, .file = nullptr, .mininterval = {}, .disable = false, .initial = 0}), o.file,
      o.disable, o.initial);
  PIN((train::Recipe{.optimizer = "AdamW", .learning_rate = {}, .momentum = {}, .weight_decay = {}, .beta1 = {},
      .beta2 = {}, .eps = {}, .amsgrad = {}, .num_epochs = {}, .warmup_epochs = 0, .warmup = "LinearLR",
      .scheduler = "none", .step_size = 10, .gamma = {}, .anneal_strategy = "cos", .cycle_momentum = true,
      .base_momentum = 0.85, .max_momentum = 0.95, .decay_epochs = {}, .decay_type = "linear", .silent = false}),
      o.optimizer, o.warmup_epochs, o.warmup, o.scheduler, o.step_size, o.anneal_strategy, o.cycle_momentum,
      o.base_momentum, o.max_momentum, o.decay_type, o.silent);
  // clang-format on
}
