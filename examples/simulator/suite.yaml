# pip install mitsuba
# python examples/simulator/studio.py       (makes renders/mug.png)
# gapsight run examples/simulator/suite.yaml
model: timm:resnet18.a1_in1k
data: {images: renders}
checks:
  - kind: invariance
    name: studio
    statement: A mug is a mug in any light, from any viewpoint that shows its handle.
    change:
      kind: simulator
      function: studio.py:render
      parameters:
        azimuth: {range: [-25, 50], unchanged: 0}   # Farther round, the handle hides.
        elevation: {range: [18, 55], unchanged: 25}
        light_azimuth: {range: [-180, 180], unchanged: -40}
        light: {range: [0.5, 4], unchanged: 2.5}
        lamps: {range: [1, 3], whole: true, unchanged: 1}
        finish: {choices: [glossy, matt], unchanged: glossy}
    expect: {kind: stays_in, classes: [coffee mug, cup, espresso]}
    search: {kind: cma, steps: 48}
