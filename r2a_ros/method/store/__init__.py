"""Model folders: their format, locks and earlier versions."""
