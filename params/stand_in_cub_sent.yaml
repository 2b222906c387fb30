# The leaderboard on stand-in features, with every method's defaults.
#   make results STUDIES=cub_sent
# docs/results.md has the outcome, and says how to make the features.
datasets:
  - {data: CUB, features: res50, embeddings: sent, split: proposed}
skip: []
trials: 0
seeds: 3
jobs: 2
only: [9]
