# All of DETC, with the kit's defaults, on stand-in features.
#   make results STUDIES=detc
# docs/results.md has the outcome, and says how to make the features.
datasets:
  - {data: CUB, features: res50, embeddings: sent, split: proposed}
skip: [vzsl]
seeds: 5
jobs: 2
only: [4, 5, 6, 7]
