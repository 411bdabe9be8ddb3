"""The statistics: arrays in, frozen results out. No files, formats or printing."""
