# All of VZSL but its ImageNet experiment, with the kit's defaults, on stand-in features.
#   make results STUDIES=vzsl
# docs/results.md has the outcome, and says how to make the features.
datasets:
  - {data: CUB, features: res50, embeddings: att, split: standard}
skip: [detc]
seeds: 5
jobs: 2
only: [1, 2, 3, 6, 7]
