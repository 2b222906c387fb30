# VZSL with the settings that its paper states (Experiments).
#   zslkit run vzsl --params vzsl_paper.yaml --data CUB
# No dataset is listed, so without --data this runs on glyphs, the demonstration set. The paper
# used VGG-19 features and the standard splits, and zslkit reads neither.
seeds: 10
overrides:
  vzsl:
    # Stated by the paper.
    divergence: kl
    hidden: 1000
    latent: 100
    margin_weight: 1.0
    dropout: 0.2 # its "rate 0.8", read as TensorFlow 1's probability to keep a unit
    # This kit's additions, turned off.
    input_dropout: 0.0
    class_lr_factor: 1.0
    schedule: constant
    # Left open by the paper. These are ours, as are Adam and the scaling of the inputs.
    reconstruction_weight: 1.0
    lr: 3.0e-4
    batch_size: 256
    epochs: 30
