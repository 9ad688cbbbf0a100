# Statements B and C of Vietz et al. (2021): the plate's content and the headlights' shape.
# The outlines are model-labelled, on NHTSA photos that are 330 pixels wide. Put your own photos
# into car/photos/, and give their outlines under `samples`.
model:
  source: timm:resnet18.a1_in1k
  # The model's usual centre crop would cut off these plates.
  resize: [224, 224]
  crop: [224, 224]
data: {images: car/photos}
checks:
  - kind: invariance
    name: plate
    statement: What the licence plate says does not make it a car.
    region:
      kind: polygon
      samples:
        acura_rl.jpg: [[23, 118], [46, 121], [46, 137], [23, 134]]
        dodge_journey.jpg: [[286, 156], [310, 151], [310, 170], [286, 176]]
        lincoln_mkt.jpg: [[23, 128], [48, 132], [48, 148], [23, 142]]
    change: {kind: text, pattern: "@@ ##", paper: white}
    expect: {kind: stays_in, classes: vehicle}
  - kind: invariance
    name: headlight
    statement: The shape of the headlights does not make it a car.
    region:
      # A warp fades out at the region's edge, so the headlight's outline needs room to move.
      kind: grow
      by: 8
      region:
        kind: polygon
        samples:
          acura_rl.jpg: [[73, 111], [84, 98], [114, 92], [138, 90], [130, 107], [111, 111]]
          dodge_journey.jpg: [[183, 118], [244, 124], [252, 143], [198, 142]]
          lincoln_mkt.jpg: [[95, 115], [105, 96], [153, 93], [152, 104]]
    change: warp
    expect: {kind: stays_in, classes: vehicle}
