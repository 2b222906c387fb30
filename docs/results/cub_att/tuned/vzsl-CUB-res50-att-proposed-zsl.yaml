# Tuned on the validation classes of CUB (res50 features, att embeddings, proposed split). No test row was used.
# Metric: Top-1 in the zsl setting, with seed 0, over 1 fold(s) of 50 classes.
# Trials: 6 (Optuna's TPE), of which 0 failed. Trial 0 had the starting values and scored 53.8.
# The best is trial 0, with 53.8. As the best of several, that is optimistic: score the test set once, and report that.
# Written 2027-01-04 by zslkit 0.2.0, source 9e59727049544145, data 3dd5b30a83475356.
datasets:
- data: CUB
  features: res50
  embeddings: att
  split: proposed
methods:
- vzsl
overrides:
  vzsl:
    adapt_lr_factor: 1.0
    adapt_rounds: 30
    balanced: false
    batch_size: 256
    calibrate: false
    class_lr_factor: 15.0
    divergence: kl
    dropout: 0.2
    epochs: 15
    few_shot_classes: all
    hidden: 1000
    input_dropout: 0.4
    latent: 256
    lr: 0.0003
    margin_weight: 0.99
    precision: auto
    predict_by: divergence
    reconstruction: true
    reconstruction_weight: 1.0
    schedule: cosine
    sharpen: true
    temperature: 3.5
    threads: 1
    unlabeled_weight: equal
tuned: true
