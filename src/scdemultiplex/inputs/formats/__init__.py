"""One file for each format of counts. `detect` chooses among them, and `run_folders` finds the file."""
