# The car test of Vietz et al. (2021), on the paper's model.
# Put photos of cars into photos/, and a mask of each one's paint into paint/, beside this file.
model: torchvision:alexnet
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
