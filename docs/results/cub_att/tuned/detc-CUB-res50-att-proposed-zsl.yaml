# Tuned on the validation classes of CUB (res50 features, att embeddings, proposed split). No test row was used.
# Metric: Top-1 in the zsl setting, with seed 0, over 1 fold(s) of 50 classes.
# Trials: 6 (Optuna's TPE), of which 0 failed. Trial 0 had the starting values and scored 54.4.
# The best is trial 1, with 55.0. As the best of several, that is optimistic: score the test set once, and report that.
# Written 2027-01-04 by zslkit 0.2.0, source 9e59727049544145, data 3dd5b30a83475356.
datasets:
- data: CUB
  features: res50
  embeddings: att
  split: proposed
methods:
- detc
overrides:
  detc:
    adapt_lr_factor: 1.0
    adapt_rounds: 30
    batch_size: 64
    calibrate: false
    class_dropout: 0.1
    class_lr_factor: 1.0
    classifier: nearest
    divergence: wasserstein
    dropout: 0.422
    epochs: 18
    hidden: 1024
    input_dropout: 0.218
    latent: 256
    log_var_bound: 1.0
    lr: 0.000647
    margin: 0.809
    negatives: hardest
    precision: auto
    predict_by: divergence
    ratio: 3.0
    samples: 400
    schedule: cosine
    threads: 1
    warmup: 0.2
tuned: true
