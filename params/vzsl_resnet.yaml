# VZSL's protocol and parameters on ResNet-101 features, which stand in for the paper's VGG-19.
#   zslkit reproduce vzsl_resnet.yaml
# The xlsa17 archive is downloaded if it is missing. No result can be ranked against the paper's.
datasets:
  - {data: AWA1, features: res101, embeddings: att, split: standard, fetch: true}
  - {data: CUB, features: res101, embeddings: att, split: standard, fetch: true}
  - {data: SUN, features: res101, embeddings: att, split: standard, fetch: true}
skip: [detc, cvae, f-clswgan, cada-vae, e-pgn, zsl-ada] # the comparison methods run with their defaults
seeds: 10
splits: 5 # for the claims. The tables keep the paper's split
overrides:
  vzsl:
    # Stated by the paper. Tuning holds them.
    divergence: kl
    hidden: 1000
    latent: 100
    margin_weight: 1.0
    dropout: 0.2 # its "rate 0.8", read as TensorFlow 1's probability to keep a unit
    temperature: 1.0 # Eq. 9 as printed
    unlabeled_weight: per_row # its objective is a sum over all rows
    few_shot_classes: novel # a shot adds Eq. 6 on the unseen classes. The seen rows stay
    # Our addition, turned off.
    balanced: false
    # Left open by the paper, and chosen on the validation classes of stand-in features.
    input_dropout: 0.2 # the paper gives the rate of its dropout, but not the place
    lr: 3.0e-4
    class_lr_factor: 50.0
    schedule: cosine
    epochs: 8
    batch_size: 256
    reconstruction_weight: 1.0
    adapt_rounds: 30 # of ten steps each, for shots and unlabelled rows
    adapt_lr_factor: 1.0
    precision: fp32
    AWA1: {class_lr_factor: 15.0}
    search_space: # what --trials searches, starting from the values above
      input_dropout: [0.0, 0.2]
      lr: [1.0e-4, 3.0e-4, 1.0e-3]
      class_lr_factor: [5.0, 15.0, 50.0, 150.0]
      epochs: [4, 8, 16, 32]
      reconstruction_weight: [0.2, 1.0, 30.0]
      adapt_lr_factor: [0.3, 1.0]
  # The rivals have their defaults. No result depends on whether the hardware has bfloat16.
  devise: {precision: fp32}
  cmt: {precision: fp32}
  ale: {precision: fp32}
  sje: {precision: fp32}
  latem: {precision: fp32}
  cn-zsl: {precision: fp32}
