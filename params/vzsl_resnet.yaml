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
    # Stated by the paper.
    divergence: kl
    hidden: 1000
    latent: 100
    margin_weight: 1.0
    temperature: 1.0 # Eq. 9 as printed
    unlabeled_weight: per_row # its objective is a sum over all rows
    few_shot_classes: novel # with shots, it trains on the unseen classes alone
    dropout: 0.2 # its "rate 0.8", read as TensorFlow 1's probability to keep a unit
    # This kit's additions, turned off.
    input_dropout: 0.0
    class_lr_factor: 1.0
    schedule: constant
    balanced: false
    # Left open by the paper. These are ours, as are Adam and the scaling of the inputs.
    reconstruction_weight: 1.0
    lr: 3.0e-4
    batch_size: 256
    epochs: 30
    adapt_rounds: 30 # of ten steps each, for shots and unlabelled rows
    adapt_lr_factor: 1.0
