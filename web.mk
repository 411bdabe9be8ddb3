# The web page's tests that are too slow for CI, or need a browser that it lacks.
FIREFOX := $(VENV)/firefox

.PHONY: test-web-slow

$(FIREFOX)/bin/geckodriver:
	micromamba create --quiet --yes --prefix "$(abspath $(FIREFOX))" --override-channels --channel conda-forge firefox geckodriver gtk3 alsa-lib

test-web-slow: install-dev $(FIREFOX)/bin/geckodriver ## Test the web page in Firefox, and with a gigabyte. Needs micromamba
	PATH="$(abspath $(BIN)):$(abspath $(FIREFOX))/bin:$$PATH" $(BIN)/pytest tests/web/test_firefox.py tests/web/slow_gigabyte.py
