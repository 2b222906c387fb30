# One table of zero-shot and generalized accuracy on the standard benchmarks.
#   zslkit reproduce benchmarks.yaml
# It downloads the xlsa17 archive if need be, gives each method the same tuning on the validation
# classes, and writes results/tables/leaderboard.tex. Stop it at any time: it resumes.
datasets:
  - {data: AWA2, features: res101, embeddings: att, split: proposed, fetch: true}
  - {data: CUB, features: res101, embeddings: att, split: proposed, fetch: true}
  - {data: SUN, features: res101, embeddings: att, split: proposed, fetch: true}
methods: [kernel-gaussian, vzsl, detc] # add any of `zslkit methods`, or module:Class
trials: 20
seeds: 5
only: [9]
