# The car test of Vietz et al. (2021), on the model that gapsight's figures were measured with.
# Put photos of cars into photos/, and a mask of each one's paint into paint/, beside this file.
model: timm:resnet18.a1_in1k
data:
  images: photos
  masks: {paint: paint}
checks:
  - kind: invariance
    name: paint
    statement: The colour and texture of a car do not make it a car.
    region: paint
    change: {kind: pixels, channels: r}
    expect: {kind: stays_in, classes: vehicle}
    search: {kind: bim, steps: 30, step_size: 16/255, target: street sign, until: 0.99}
