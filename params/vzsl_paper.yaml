# VZSL as its paper states it (Experiments).
#   zslkit reproduce vzsl_paper.yaml
# None of these features can be downloaded, and cells without them read "not run". docs/data.md
# says where to put them. vzsl_resnet.yaml is the same protocol on features that can be downloaded.
datasets:
  - {data: AWA1, features: vgg19, embeddings: att, split: standard}
  - {data: CUB, features: vgg19, embeddings: att, split: standard}
  - {data: SUN, features: vgg19, embeddings: att, split: standard}
  - {data: ImageNet} # notebook 08 alone trains on it, with the paper's latent size of 500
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
