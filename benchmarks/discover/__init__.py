"""Does `gapsight discover` find shortcuts that were planted in real photos, and only those?"""
