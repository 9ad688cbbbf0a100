# The demo's suite. Put in your own model, photos and statements, then:
#
#   gapsight run suite.yaml
#
# Paths are relative to this file.

# Also torchvision:NAME, or your own network:
#   model: {source: "nets.py:build", weights: net.safetensors, labels: [bolt, nut]}
model: timm:resnet18.a1_in1k

data:
  # A sub-folder's name is the label of its photos: a class (espresso) or a group of classes (cat,
  # vehicle). A photo without a label must keep the model's first answer.
  # These three come with scikit-image: the cat by Stefan van der Walt and the coffee by Rachel
  # Michetti (both CC0), the motorcycle from the Middlebury 2014 stereo data (Scharstein et al.).
  images: photos
  # A mask has its photo's path and size, and is white where the region is. Masks are optional.
  # These are model-labelled, with Segment Anything.
  masks:
    colour: masks/colour      # the cat's eyes, the cup's glaze, the motorcycle's paint
    subject: masks/subject    # the whole cat, cup and motorcycle

seed: 0

# Each check states what must not matter. gapsight searches for the worst image that the change
# allows inside the region. Unless `expect` says otherwise, it is a gap if the label is beaten, or
# its probability falls by more than 0.5.
checks:
  # A real shortcut. Many photos of cartons in ImageNet carry a Chinese watermark, so models take
  # such writing for a sign of a carton (Li et al. 2023, ImageNet-W). The text means "shortcut".
  - kind: invariance
    name: watermark
    statement: A Chinese watermark does not draw the model toward “carton”.
    change: {kind: overlay, text: 捷径捷径捷径, opacity: 0.5, size: 0.96, x: 0.3, y: [0.4, 0.6]}
    expect: {kind: not_drawn_to, classes: carton}     # it may not gain 20-fold on the others
    search: {kind: grid, steps: 5}      # steps: how many images to try for each photo
    evidence: {draws: 16}

  # Would any writing do that? The same word in Latin letters, as large and in the same places.
  - kind: invariance
    name: watermark control
    statement: A Latin watermark does not draw the model toward “carton”.
    change: {kind: overlay, text: shortcut, opacity: 0.5, size: 0.96, x: 0.3, y: [0.4, 0.6]}
    expect: {kind: not_drawn_to, classes: carton}
    search: {kind: grid, steps: 5}

  # One new colour that keeps shading and highlights.
  - kind: invariance
    name: colour
    statement: The colour of eyes, glaze or paint does not matter.
    region: colour
    change: repaint
    search: {kind: grid, steps: 24}

  # A region is the part that changes, so this leaves the subject alone.
  - kind: invariance
    name: surroundings
    statement: The colours of the surroundings do not matter.
    region: {kind: outside, region: subject}
    change: hue
    search: {kind: grid, steps: 12}

  # With no region, the whole photo changes.
  - kind: invariance
    name: tint
    statement: A slight tint from the camera does not matter.
    change: {kind: hue, degrees: 10}
    search: {kind: grid, steps: 5}

  # The attack of Vietz et al. (2021): every pixel of the region is free, in the red channel alone.
  # Nearly every model fails a search this free, and no camera makes such an image. The grade
  # `common` only means that random red noise of that strength breaks the answer too.
  - kind: invariance
    name: pattern
    statement: No red pattern on a thing makes it a street sign.
    region: subject
    change: {kind: pixels, channels: r}     # epsilon: 8/255 would bound each pixel's change
    search: {kind: gradient, steps: 20, target: street sign, until: 0.99}

  # Whether heat maps beat random ones, and stay put under a little noise. An explainer is judged
  # on 8 photos or more. `require_faithful: true` or `maximum: 0.5` would make it pass or fail.
  - kind: stability
    name: heat maps
    statement: Can the model's heat maps be believed?
    explainer: [gradcam, saliency]      # also lime, occlusion, captum:KernelShap and more
    nb_samples: 4           # noisy copies of each photo; the default is 20
    fidelity_steps: 0       # leaves out Deletion and Insertion
