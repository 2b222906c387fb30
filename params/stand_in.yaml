# Every method with the kit's defaults, on ResNet-50 features that stand in for the papers' own.
# docs/results.md has the outcome, and says how the features were made.
datasets:
  - {data: CUB, features: res50, embeddings: att}
  - {data: CUB, features: res50, embeddings: sent}
  - {data: FLO, features: res50, embeddings: sent}
seeds: 3
skip: []
