"""The machinery of the speed benchmark."""
