# Tuned on the validation classes of CUB (res50 features, att embeddings, proposed split). No test row was used.
# Metric: Top-1 in the zsl setting, with seed 0, over 1 fold(s) of 50 classes.
# Trials: 6 (Optuna's TPE), of which 0 failed. Trial 0 had the starting values and scored 51.8.
# The best is trial 0, with 51.8. As the best of several, that is optimistic: score the test set once, and report that.
# Written 2027-01-04 by zslkit 0.2.0, source 9e59727049544145, data 3dd5b30a83475356.
datasets:
- data: CUB
  features: res50
  embeddings: att
  split: proposed
methods:
- cvae
overrides:
  cvae:
    batch_size: 128
    calibrate: false
    description_length: 3.0
    dropout: 0.1
    epochs: 15
    hidden: 512
    latent: 64
    lr: 0.001
    precision: auto
    ratio: 16.0
    reconstruction_weight: 0.5
    samples: 60
    schedule: cosine
    softmax_lr: 0.0015
    threads: 1
tuned: true
