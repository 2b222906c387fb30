# Tuned on the validation classes of CUB (res50 features, att embeddings, proposed split). No test row was used.
# Metric: Top-1 in the zsl setting, with seed 0, over 1 fold(s) of 50 classes.
# Trials: 6 (Optuna's TPE), of which 0 failed. Trial 0 had the starting values and scored 46.2.
# The best is trial 1, with 46.3. As the best of several, that is optimistic: score the test set once, and report that.
# Written 2027-01-04 by zslkit 0.2.0, source 9e59727049544145, data 3dd5b30a83475356.
datasets:
- data: CUB
  features: res50
  embeddings: att
  split: proposed
methods:
- sae
overrides:
  sae:
    calibrate: false
    code_weight: 196.0
    direction: encoder
    threads: 1
tuned: true
