# Everything on glyphs, with every method at its full size and default parameters.
#   zslkit reproduce full.yaml
# It needs no download. glyphs is a rendered demonstration set, not a benchmark of the papers.
datasets: [glyphs]
seeds: 3
jobs: 2
skip: []
