"""The local web page of `scdemultiplex serve`. It needs the extra `web`."""
