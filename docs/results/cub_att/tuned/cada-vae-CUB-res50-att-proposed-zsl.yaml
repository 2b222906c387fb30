# Tuned on the validation classes of CUB (res50 features, att embeddings, proposed split). No test row was used.
# Metric: Top-1 in the zsl setting, with seed 0, over 1 fold(s) of 50 classes.
# Trials: 6 (Optuna's TPE), of which 0 failed. Trial 0 had the starting values and scored 47.3.
# The best is trial 2, with 47.4. As the best of several, that is optimistic: score the test set once, and report that.
# Written 2027-01-04 by zslkit 0.2.0, source 9e59727049544145, data 3dd5b30a83475356.
datasets:
- data: CUB
  features: res50
  embeddings: att
  split: proposed
methods:
- cada-vae
overrides:
  cada-vae:
    alignment_weight: 14.5
    batch_size: 128
    calibrate: false
    cross_weight: 2.37
    description_length: 3.0
    dropout: 0.0
    epochs: 56
    feature_weight: 251.0
    hidden: 1024
    latent: 64
    lr: 0.00063
    precision: auto
    prior_weight: 0.25
    ratio: 3.0
    samples: 400
    schedule: cosine
    softmax_lr: 0.005
    threads: 1
tuned: true
