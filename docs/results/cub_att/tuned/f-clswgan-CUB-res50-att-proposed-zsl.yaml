# Tuned on the validation classes of CUB (res50 features, att embeddings, proposed split). No test row was used.
# Metric: Top-1 in the zsl setting, with seed 0, over 1 fold(s) of 50 classes.
# Trials: 6 (Optuna's TPE), of which 0 failed. Trial 0 had the starting values and scored 50.6.
# The best is trial 1, with 52.0. As the best of several, that is optimistic: score the test set once, and report that.
# Written 2027-01-04 by zslkit 0.2.0, source 9e59727049544145, data 3dd5b30a83475356.
datasets:
- data: CUB
  features: res50
  embeddings: att
  split: proposed
methods:
- f-clswgan
overrides:
  f-clswgan:
    batch_size: 128
    borrowed_spread: 2.0
    calibrate: false
    class_weight: 0.311
    description_length: 3.0
    dropout: 0.0
    epochs: 36
    gradient_weight: 10.0
    hidden: 1024
    latent: 256
    lr: 0.00124
    precision: auto
    ratio: 8.0
    samples: 150
    schedule: cosine
    softmax_lr: 0.001
    threads: 1
    weight_decay: 2.03
tuned: true
