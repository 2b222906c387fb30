# DETC with the values that its paper states, and the rest chosen on validation (docs/methods.md).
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
    # Stated by the paper. Tuning holds them.
    divergence: wasserstein
    negatives: hardest
    margin: 1.0
    lr: 1.0e-5
    class_lr_factor: 1.0 # it gives one rate, for both networks
    schedule: constant # and for all of training
    batch_size: 64
    dropout: 0.5
    class_dropout: 0.1
    input_dropout: 0.0 # its dropout follows the hidden layers
    # Our additions, turned off.
    warmup: 0.0
    log_var_bound: null
    # Left open by the paper, and chosen on the validation classes of stand-in features.
    hidden: 2048
    latent: 32
    epochs: 80
    samples: 6400 # of each seen class, for DETC*
    ratio: 3.0 # the paper finds 2 or 3 best
    precision: fp32
    AWA1: &animals {latent: 64, epochs: 140}
    AWA2: *animals
    search_space: # what --trials searches, starting from the values above
      hidden: [1024, 2048]
      latent: [32, 64, 256]
      epochs: [40, 80, 140, 200]
      ratio: [2.0, 3.0]
  # The rivals have their defaults. No result depends on whether the hardware has bfloat16.
  devise: {precision: fp32}
  ale: {precision: fp32}
  sje: {precision: fp32}
  latem: {precision: fp32}
  cmt: {precision: fp32}
  cn-zsl: {precision: fp32}
  e-pgn: {precision: fp32}
  cvae: {precision: fp32}
  f-clswgan: {precision: fp32}
  cada-vae: {precision: fp32}
  zsl-ada: {precision: fp32}
