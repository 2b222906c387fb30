# The leaderboard on stand-in features, with the same tuning for every method.
#   make results STUDIES=cub_att
# docs/results.md has the outcome, and says how to make the features.
datasets:
  - {data: CUB, features: res50, embeddings: att, split: proposed}
skip: []
trials: 6
seeds: 3
jobs: 2
only: [9]
