// The layers, functions and losses that release 0.2 adds. See api.hpp.

#include "api.hpp"

TEST_CASE("the activations of 0.2") {
  const xg::Tensor x = xg::linspace(-7, 7, 8).view({2, 4});
  SAME(nn::ReLU6()(x), nn::relu6(x));
  SAME(nn::LogSigmoid()(x), nn::logsigmoid(x));
  SAME(nn::Mish()(x), nn::mish(x));
  SAME(nn::SELU()(x), nn::selu(x));
  SAME(nn::Hardswish()(x), x * nn::Hardsigmoid()(x));
  SAME(nn::Softsign()(x) + nn::Tanhshrink()(x), nn::softsign(x) + nn::tanhshrink(x));
  nn::Hardtanh clip;
  SAME(clip(x), nn::hardtanh(x, clip.min_val, clip.max_val));
  SAME(nn::CELU()(x), nn::celu(x, nn::CELU().alpha));
  SAME(nn::GLU()(x), nn::glu(x, nn::GLU().dim));
  SAME(nn::PReLU(1, nn::PReLUOptions{.init = 0.25, .dtype = {}})(x), nn::prelu(x, nn::PReLU().weight));
  SAME(nn::hardshrink(x, 2).sign(), nn::softshrink(x, 2).sign());
  SAME(nn::threshold(x, 0, 0), nn::relu(x) * (nn::hardsigmoid(x) > 0));
  SAME(nn::gumbel_softmax(x, nn::GumbelSoftmaxOptions{.tau = 1, .hard = false, .dim = -1}).sum(-1), xg::ones({2}));
}

TEST_CASE("the layers for lines, images and volumes of 0.2") {
  const xg::Tensor v = xg::linspace(-1, 1, 64).view({1, 4, 4, 2, 2}), image = v[0], line = image[0];
  const nn::Size3 size(1, 2, 2);
  EXPECT(size.depth == 1 && size.height == 2 && size.width == 2);
  nn::Conv3d conv(4, 2, size, {.padding = {0, 0, 0}});
  SAME(conv(v), nn::conv3d(v, conv.weight, conv.bias));
  nn::ConvTranspose1d up(2, 3, 2, nn::BasicConvTransposeOptions<std::int64_t>{.stride = 2});
  SAME(up(line),
       nn::conv_transpose1d(line, up.weight, up.bias, nn::BasicConvTransposeFuncOptions<std::int64_t>{.stride = 2}));
  nn::ConvTranspose3d grow(4, 2, size);
  SAME(grow(v), nn::conv_transpose3d(v, grow.weight, grow.bias));
  SAME(nn::MaxPool3d(2)(v), nn::adaptive_max_pool3d(v, {2, 1, 1}));
  SAME(nn::AdaptiveMaxPool3d({2, 1, 1})(v), nn::max_pool3d(v, 2));
  SAME(nn::AvgPool3d(2)(v), nn::adaptive_avg_pool3d(v, {2, 1, 1}));
  SAME(nn::AdaptiveAvgPool3d({2, 1, 1})(v), nn::avg_pool3d(v, 2));
  SAME(nn::AdaptiveMaxPool1d(1)(line), nn::adaptive_max_pool1d(line, 1));
  SAME(nn::AdaptiveMaxPool2d(1)(image), nn::adaptive_max_pool2d(image, 1));

  const nn::InstanceNormOptions plain{
      .eps = 1e-5, .momentum = 0.1, .affine = false, .track_running_stats = false, .dtype = {}, .bias = true};
  SAME(nn::InstanceNorm3d(4, plain)(v), nn::BatchNorm3d(4)(v));
  SAME(nn::InstanceNorm1d(4)(image.flatten(2)), nn::InstanceNorm2d(4)(image).flatten(2));
  SAME(nn::InstanceNorm2d(4)(image), nn::instance_norm(image, nn::InstanceNormFuncOptions{.running_mean = {},
                                                                                          .running_var = {},
                                                                                          .weight = {},
                                                                                          .bias = {},
                                                                                          .use_input_stats = true,
                                                                                          .momentum = 0.1,
                                                                                          .eps = 1e-5}));
  SAME(nn::Dropout1d(1)(line), nn::dropout1d(line, 1));
  SAME(nn::Dropout2d(0)(image), nn::dropout2d(image, 0.5, false));
  SAME(nn::Dropout3d(1)(v), nn::dropout3d(v, 1));

  nn::PixelShuffle shuffle(2);
  nn::PixelUnshuffle unshuffle(shuffle.upscale_factor);
  SAME(nn::pixel_unshuffle(shuffle(image), unshuffle.downscale_factor), unshuffle(nn::pixel_shuffle(image, 2)));
  nn::Unfold cut(2, nn::FoldOptions{.dilation = 1, .padding = 0, .stride = 1});
  nn::Fold join(2, cut.kernel_size, cut.options);
  SAME(join(nn::unfold(image, 2)), nn::fold(cut(image), join.output_size, 2));
  SAME(nn::interpolate(image, {.size = 2, .mode = "bicubic", .recompute_scale_factor = false, .antialias = true}),
       image);
  const xg::Tensor grid =
      nn::affine_grid(xg::eye(2, 3).expand({4, 2, 3}), image.shape(), nn::AffineGridOptions{.align_corners = false});
  SAME(nn::grid_sample(image, grid,
                       nn::GridSampleOptions{.mode = "bilinear", .padding_mode = "zeros", .align_corners = false}),
       image);
}

TEST_CASE("the layers for sequences of 0.2") {
  const xg::Tensor x = xg::linspace(-1, 1, 24).view({3, 2, 4}), h = xg::zeros({2, 4}), indices = xg::tensor({{0, 1}});
  nn::EmbeddingBag bag(
      2, 3,
      nn::EmbeddingBagOptions{
          .mode = "mean", .sparse = false, .include_last_offset = false, .padding_idx = {}, .dtype = {}});
  SAME(bag(indices), nn::embedding_bag(indices, bag.weight,
                                       nn::EmbeddingBagFuncOptions{.offsets = {},
                                                                   .mode = bag.mode,
                                                                   .sparse = bag.sparse,
                                                                   .per_sample_weights = {},
                                                                   .include_last_offset = bag.include_last_offset,
                                                                   .padding_idx = {}}));

  nn::RNNCell cell(4, 4, nn::RNNCellOptions{.bias = false, .nonlinearity = "tanh", .dtype = {}});
  SAME(cell(x[0]), nn::rnn_tanh_cell(x[0], h, cell.weight_ih, cell.weight_hh));
  SAME(nn::rnn_relu_cell(x[0], h, xg::eye(4), xg::eye(4)), x[0].relu());
  nn::RNN rnn(4, 4,
              nn::RNNOptions{.num_layers = 1,
                             .nonlinearity = "tanh",
                             .bias = true,
                             .batch_first = false,
                             .dropout = 0,
                             .bidirectional = false,
                             .dtype = {}});
  const nn::PackedSequence packed =
      nn::pack_padded_sequence(x, {3, 3}, nn::PackOptions{.batch_first = false, .enforce_sorted = true});
  EXPECT(packed.batch_sizes.size() == 3 && !packed.sorted_indices.defined() && !packed.unsorted_indices.defined());
  SAME(nn::pack_sequence(x.unbind(1), nn::PackSequenceOptions{.enforce_sorted = true}).data, packed.data);
  const nn::BasicRNNOutput<nn::PackedSequence> ragged = rnn(packed);
  const nn::PaddedSequence padded = nn::pad_packed_sequence(
      ragged.output, nn::PadPackedSequenceOptions{.batch_first = false, .padding_value = 0, .total_length = {}});
  const nn::RNNOutput whole =
      rnn(nn::pad_sequence(x.unbind(1), nn::PadSequenceOptions{.batch_first = false, .padding_value = 0}));
  SAME(padded.output, whole.output);
  const nn::BasicLSTMOutput<nn::PackedSequence> memory = nn::LSTM(4, 4)(packed);
  EXPECT(memory.c_n.size(1) == padded.lengths.numel());

  nn::Transformer model(nn::TransformerOptions{.d_model = 4,
                                               .nhead = 2,
                                               .num_encoder_layers = 1,
                                               .num_decoder_layers = 1,
                                               .dim_feedforward = 3,
                                               .dropout = 0,
                                               .activation = "relu",
                                               .layer_norm_eps = 1e-5,
                                               .batch_first = false,
                                               .norm_first = false,
                                               .bias = true,
                                               .dtype = {}});
  nn::TransformerEncoder& encoder = model.encoder;
  nn::TransformerDecoder& decoder = model.decoder;
  const xg::Tensor encoded =
      encoder(x, nn::TransformerEncoderCallOptions{.mask = {}, .src_key_padding_mask = {}, .is_causal = false});
  const nn::TransformerDecoderCallOptions causal{.tgt_mask = nn::Transformer::generate_square_subsequent_mask(3),
                                                 .memory_mask = {},
                                                 .tgt_key_padding_mask = {},
                                                 .memory_key_padding_mask = {},
                                                 .tgt_is_causal = false,
                                                 .memory_is_causal = false};
  SAME((*decoder.norm)(decoder.layers[0](x, encoded, causal)),
       model(x, x,
             nn::TransformerCallOptions{.src_mask = {},
                                        .tgt_mask = {},
                                        .memory_mask = {},
                                        .src_key_padding_mask = {},
                                        .tgt_key_padding_mask = {},
                                        .memory_key_padding_mask = {},
                                        .src_is_causal = false,
                                        .tgt_is_causal = true,
                                        .memory_is_causal = false}));
  const nn::TransformerDecoderLayer block(4, 2, nn::TransformerDecoderLayerOptions{.dim_feedforward = 3});
  EXPECT(block.multihead_attn.num_heads == 2 && block.norm3.eps == 1e-5 && block.dropout3.p == 0.1);
}

TEST_CASE("the losses and distances of 0.2, and their defaults") {
  const xg::Tensor a = xg::linspace(-1, 1, 6).view({2, 3}), b = a.exp(), signs = xg::tensor({1, -1}),
                   classes = xg::tensor({1, 2});
  SAME(nn::normalize(a), nn::normalize(a, nn::NormalizeOptions{.p = 2, .dim = 1, .eps = 1e-12}));
  SAME(nn::CosineSimilarity()(a, b), nn::cosine_similarity(a, b, nn::CosineSimilarityOptions{.dim = 1, .eps = 1e-8}));
  SAME(nn::PairwiseDistance()(a, b),
       nn::pairwise_distance(a, b, nn::PairwiseDistanceOptions{.p = 2, .eps = 1e-6, .keepdim = false}));
  SAME(nn::PoissonNLLLoss()(a, b),
       nn::poisson_nll_loss(
           a, b, nn::PoissonNLLLossOptions{.log_input = true, .full = false, .eps = 1e-8, .reduction = "mean"}));
  SAME(nn::GaussianNLLLoss()(a, b, 0.5),
       nn::gaussian_nll_loss(a, b, 0.5, nn::GaussianNLLLossOptions{.full = false, .eps = 1e-6, .reduction = "mean"}));
  SAME(nn::SoftMarginLoss()(b, a.sign()), nn::soft_margin_loss(b, a.sign()));
  SAME(nn::MultiLabelSoftMarginLoss()(b, a > 0), nn::multilabel_soft_margin_loss(b, a > 0));
  SAME(nn::HingeEmbeddingLoss()(b, a.sign()),
       nn::hinge_embedding_loss(b, a.sign(), nn::HingeEmbeddingLossOptions{.margin = 1, .reduction = "mean"}));
  SAME(nn::MarginRankingLoss()(a, b, a.sign()),
       nn::margin_ranking_loss(a, b, a.sign(), nn::MarginLossOptions{.margin = 0, .reduction = "mean"}));
  SAME(nn::CosineEmbeddingLoss()(a, b, signs), nn::cosine_embedding_loss(a, b, signs));
  SAME(nn::TripletMarginWithDistanceLoss()(a, b, -a),
       nn::triplet_margin_loss(
           a, b, -a,
           nn::TripletMarginLossOptions{.margin = 1, .p = 2, .eps = 1e-6, .swap = false, .reduction = "mean"}));
  SAME(nn::TripletMarginLoss()(a, b, -a),
       nn::triplet_margin_with_distance_loss(
           a, b, -a,
           nn::TripletMarginWithDistanceLossOptions{
               .distance_function = {}, .margin = 1, .swap = false, .reduction = "mean"}));
  const xg::Tensor lists = xg::tensor({{1, -1, 0}, {2, -1, 0}});
  SAME(nn::MultiLabelMarginLoss()(a, lists),
       nn::multi_margin_loss(a, classes,
                             nn::MultiMarginLossOptions{.p = 1, .margin = 1, .weight = {}, .reduction = "mean"}));
  SAME(nn::MultiMarginLoss()(a, classes), nn::multilabel_margin_loss(a, lists));
  const xg::Tensor two = xg::tensor(2);
  SAME(nn::CTCLoss()(a, classes, two, two),
       nn::ctc_loss(a, classes, two, two, nn::CTCLossOptions{.blank = 0, .reduction = "mean", .zero_infinity = false}));
}
