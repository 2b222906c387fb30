# The default of `zslkit reproduce`: a few minutes on two cores, and no download.
# glyphs is a rendered demonstration set, not a benchmark of the papers.
datasets: [glyphs]
seeds: 3
quick: true # one seed for the experiments that are no paper's, and shorter training in 06 and 08
jobs: 2
skip: [cvae, f-clswgan, cada-vae, e-pgn, zsl-ada] # the slowest; full.yaml runs them too
overrides: # small networks, chosen on the validation classes
  vzsl:
    glyphs:
      hidden: 128
      latent: 48
      epochs: 6
      lr: 0.006
      adapt_lr_factor: 0.6
      dropout: 0.0
      input_dropout: 0.1
      adapt_rounds: 6
  detc:
    glyphs: # with dropout, a network this small collapses under the hardest negatives
      hidden: 256
      latent: 64
      epochs: 6
      batch_size: 128
      lr: 0.005
      warmup: 0.15
      dropout: 0.0
      input_dropout: 0.0
      class_dropout: 0.0
      adapt_rounds: 15
  devise: {glyphs: {epochs: 12, lr: 0.1, dropout: 0.0}}
  latem: {glyphs: {epochs: 12, lr: 0.1, dropout: 0.0}}
  ale: {glyphs: {epochs: 8, lr: 0.03, dropout: 0.0}}
  sje: {glyphs: {epochs: 5, lr: 0.03, dropout: 0.0}}
  cmt: {glyphs: {hidden: 128, epochs: 5, lr: 0.01, dropout: 0.0}}
  tstd: {glyphs: {atoms: 300, penalty: 1.0, description_penalty: 1.0}}
  svm: {glyphs: {C: 10.0}}
  cn-zsl: {glyphs: {hidden: 256, epochs: 6, lr: 0.003, dropout: 0.2}}
