# All of DETC, with the kit's defaults, on stand-in features.
#   zslkit reproduce stand_in_detc.yaml
# docs/results.md says how to make the features. Its studies run this file on three datasets.
datasets:
  - {data: CUB, features: res50, embeddings: sent, split: proposed}
skip: [vzsl]
seeds: 5
splits: 4 # for the claims. Each has as many unseen classes as the dataset's own split
jobs: 2
only: [4, 5, 6, 7]
