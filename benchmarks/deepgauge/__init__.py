"""The DeepGauge study (Ma et al., 2018), run with gapsight. See docs/deepgauge.md."""
