"""Does `retrain` remove the shortcuts that `discover` found, as the true cue judges it?"""
