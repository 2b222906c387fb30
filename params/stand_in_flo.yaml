# The leaderboard on stand-in features, with every method's defaults.
#   make results STUDIES=flo
# docs/results.md has the outcome, and says how to make the features.
datasets:
  - {data: FLO, features: res50, embeddings: sent}
skip: []
trials: 0
seeds: 3
jobs: 2
only: [9]
