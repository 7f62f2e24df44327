"""One module for each kind of output. Writers yield text as results arrive."""
