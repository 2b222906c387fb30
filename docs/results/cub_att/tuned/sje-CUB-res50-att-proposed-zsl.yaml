# Tuned on the validation classes of CUB (res50 features, att embeddings, proposed split). No test row was used.
# Metric: Top-1 in the zsl setting, with seed 0, over 1 fold(s) of 50 classes.
# Trials: 6 (Optuna's TPE), of which 0 failed. Trial 0 had the starting values and scored 53.3.
# The best is trial 4, with 53.4. As the best of several, that is optimistic: score the test set once, and report that.
# Written 2027-01-01 by zslkit 0.2.0, source 7c92faf9ff86c9d4, data 3dd5b30a83475356.
datasets:
- data: CUB
  features: res50
  embeddings: att
  split: proposed
methods:
- sje
overrides:
  sje:
    batch_size: 256
    calibrate: false
    dropout: 0.423
    epochs: 52
    lr: 0.00175
    margin: 1.0
    precision: auto
    schedule: cosine
    threads: 1
tuned: true
