model:
  source: nets.py:build
  weights: weights.safetensors
  labels: [red, green, blue]
  resize: 8
  crop: [8, 10]
  mean: 0.1
  std: 0.5
data: {images: photos, masks: {paint: paint.png}}
baseline: baseline.json
checks:
  - kind: invariance
    name: colour
    statement: The paint does not matter.
    region: paint
    change: hue
    search: {kind: guided, steps: 12, criterion: nbc}
    evidence: {draws: 16}
  - kind: invariance
    name: tint
    change: {kind: hue, degrees: 10}
    search: {kind: grid, steps: 5}
  - kind: coverage
    name: adequacy
    profile: {images: train}
    criteria: [{kind: kmnc, k: 4}, snac, nbc, tknc, tknp, nc]
    add: [colour]
  - {kind: stability, name: maps, explainer: gradient_input, nb_samples: 3, fidelity_steps: 2}
