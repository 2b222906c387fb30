# Tuned on the validation classes of CUB (res50 features, att embeddings, proposed split). No test row was used.
# Metric: Top-1 in the zsl setting, with seed 0, over 1 fold(s) of 50 classes.
# Trials: 6 (Optuna's TPE), of which 0 failed. Trial 0 had the starting values and scored 61.4.
# The best is trial 0, with 61.4. As the best of several, that is optimistic: score the test set once, and report that.
# Written 2027-01-04 by zslkit 0.2.0, source 9e59727049544145, data 3dd5b30a83475356.
datasets:
- data: CUB
  features: res50
  embeddings: att
  split: proposed
methods:
- kernel-gaussian
overrides:
  kernel-gaussian:
    balanced: false
    between_weight: null
    calibrate: true
    em_steps: null
    error_weight: null
    evenness: null
    power: null
    prior_rows: null
    ridge: null
    shrinkage: null
    temperature: null
    threads: 1
    width: null
tuned: true
