#pragma once

#include <xgrad/optim/optim.hpp>

// The built-in optimizers. A row enters one in `make`, and through that in the recipe, the contract tests and the
// benchmark. The loops of a RULE are compiled into the library.
#define XGRAD_OPTIMIZERS(RULE, CLASS) \
  RULE(AdaBelief)                     \
  RULE(Adadelta)                      \
  CLASS(Adafactor)                    \
  RULE(Adagrad)                       \
  RULE(Adam)                          \
  RULE(Adamax)                        \
  RULE(AdamW)                         \
  RULE(AdamWeightDecayX)              \
  RULE(Adan)                          \
  RULE(AdEMAMix)                      \
  RULE(ADOPT)                         \
  RULE(ASGD)                          \
  RULE(DiffGrad)                      \
  CLASS(LAMB)                         \
  CLASS(LARS)                         \
  CLASS(LBFGS)                        \
  RULE(Lion)                          \
  RULE(MADGRAD)                       \
  CLASS(MARS)                         \
  CLASS(Muon)                         \
  RULE(NAdam)                         \
  CLASS(Prodigy)                      \
  RULE(RAdam)                         \
  RULE(RMSprop)                       \
  RULE(Rprop)                         \
  RULE(ScheduleFreeAdamW)             \
  RULE(SGD)                           \
  CLASS(SSBroyden)                    \
  CLASS(Shampoo)                      \
  CLASS(SOAP)                         \
  RULE(SparseAdam)                    \
  RULE(Yogi)
