# DETC as its paper states it (Sections 3.4 and 4.1).
#   zslkit reproduce detc_paper.yaml
# What is missing is downloaded: the xlsa17 archive, and CUB's sentence embeddings.
datasets: # CUB is first because the paper draws its t-SNE figure from it
  - {data: CUB, features: res101, embeddings: sent, split: proposed, fetch: true}
  - {data: AWA2, features: res101, embeddings: att, split: proposed, fetch: true}
  - {data: SUN, features: res101, embeddings: att, split: proposed, fetch: true}
skip: [vzsl, svm] # the comparison methods run with their defaults
seeds: 10 # ours: the paper gives one figure a cell
splits: 5 # for the claims. The tables keep the paper's split
overrides:
  detc:
    # Stated by the paper.
    divergence: wasserstein
    margin: 1.0
    lr: 1.0e-5
    batch_size: 64
    dropout: 0.5
    class_dropout: 0.1
    # This kit's additions, turned off.
    warmup: 0.0
    log_var_bound: null
    input_dropout: 0.0
    class_lr_factor: 1.0
    schedule: constant
    # Left open by the paper. These are ours, as is the scaling of the inputs.
    hidden: 1024
    latent: 256
    epochs: 100
    samples: 400 # of each seen class, for DETC*
    ratio: 3 # the paper finds 2 or 3 best
